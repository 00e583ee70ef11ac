from typing import TYPE_CHECKING

from atlas.stages.tables import make_tables
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    make_tables(dict(snakemake.output.items()), **snakemake.input)

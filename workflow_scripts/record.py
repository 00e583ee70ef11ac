from typing import TYPE_CHECKING

from atlas.stages.record import make_record
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    cell = snakemake.wildcards
    make_record(cell.encoder, cell.dataset, snakemake.output[0], **snakemake.input)

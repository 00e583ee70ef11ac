from typing import TYPE_CHECKING

from atlas.stages.report.excerpts import make_excerpts
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    make_excerpts(snakemake.output[0], **snakemake.input, **snakemake.params.limits)

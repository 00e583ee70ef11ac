from typing import TYPE_CHECKING

from atlas.stages.report.page import make_page
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    cell = snakemake.wildcards
    make_page(cell.encoder, cell.dataset, snakemake.output[0], **snakemake.input)

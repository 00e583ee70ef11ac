from typing import TYPE_CHECKING

from atlas.files import read_json
from atlas.report.figure import save_figure
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    save_figure(read_json(snakemake.input[0]), snakemake.output[0])

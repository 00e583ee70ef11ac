from snakemake.script import snakemake

from atlas.files import read_json
from atlas.report.figure import save_figure
from atlas.workflow.job import job

with job(snakemake):
    save_figure(read_json(snakemake.input[0]), snakemake.output[0])

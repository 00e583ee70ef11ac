from snakemake.script import snakemake

from atlas.stages.record import make_record
from atlas.workflow.job import job

with job(snakemake):
    cell = snakemake.wildcards
    make_record(cell.encoder, cell.dataset, snakemake.output[0], **snakemake.input)

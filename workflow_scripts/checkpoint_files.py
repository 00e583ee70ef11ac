from snakemake.script import snakemake

from atlas.stages.checkpoint import make_checkpoint
from atlas.workflow.job import job

with job(snakemake) as reporter:
    params = snakemake.params
    make_checkpoint(params.source, params.revision or None, snakemake.output[0], reporter)

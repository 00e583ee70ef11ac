from typing import TYPE_CHECKING

from atlas.encoders.checkpoints import signed_adapter
from atlas.stages.checkpoint import make_checkpoint
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    params = snakemake.params
    adapter = signed_adapter(params.weights)
    make_checkpoint(params.source, params.revision or None, snakemake.output[0], reporter, adapter)

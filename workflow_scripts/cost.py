from typing import TYPE_CHECKING

from atlas.stages.cost import make_cost
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_cost(
        title(snakemake),
        **snakemake.input,
        out=snakemake.output[0],
        precision=snakemake.params.precision,
        whisper_window=snakemake.params.whisper_window,
        device=machine(snakemake)["device"],
        reporter=reporter,
    )

from typing import TYPE_CHECKING

from atlas.stages.cost import make_cost
from atlas.workflow.job import job, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_cost(
        title(snakemake),
        **snakemake.input,
        out=snakemake.output[0],
        precision=snakemake.params.precision,
        whisper_window=snakemake.params.whisper_window,
        device="cuda" if snakemake.resources.gpu else "cpu",
        reporter=reporter,
    )

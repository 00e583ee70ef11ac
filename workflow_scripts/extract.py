from typing import TYPE_CHECKING

from atlas.stages.extract import make_store
from atlas.workflow.job import job, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_store(
        title(snakemake),
        **snakemake.input,
        store=snakemake.output[0],
        cache=snakemake.config["cache"],
        precision=snakemake.params.precision,
        whisper_window=snakemake.params.whisper_window,
        device="cuda" if snakemake.resources.gpu else "cpu",
        batch_seconds=snakemake.config["extraction"]["batch_seconds"],
        reporter=reporter,
    )

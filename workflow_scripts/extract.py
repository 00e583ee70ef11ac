from typing import TYPE_CHECKING

from atlas.stages.extract import make_store
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_store(
        title(snakemake),
        **{key: snakemake.input[key] for key in ("checkpoint", "clips", "corpus")},
        store=snakemake.output[0],
        precision=snakemake.params.precision,
        whisper_window=snakemake.params.whisper_window,
        **machine(snakemake),
        **snakemake.config["extraction"],
        reporter=reporter,
    )

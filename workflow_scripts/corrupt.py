from typing import TYPE_CHECKING

from atlas.stages.audit.corrupt import make_corrupted
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_corrupted(
        title(snakemake),
        **snakemake.input,
        out=snakemake.output[0],
        **{key: snakemake.params[key] for key in ("suite", "protocol", "seed")},
        precision=snakemake.params.precision,
        whisper_window=snakemake.params.whisper_window,
        **machine(snakemake),
        **snakemake.config["extraction"],
        reporter=reporter,
    )

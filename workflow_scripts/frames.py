from pathlib import Path
from typing import TYPE_CHECKING

from atlas.stages.speech.frames import make_frames
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_frames(
        title(snakemake),
        **snakemake.input,
        store=Path(snakemake.output[0]).parent,
        **{key: snakemake.params[key] for key in ("asked", "precision", "whisper_window")},
        **machine(snakemake),
        **snakemake.config["extraction"],
        reporter=reporter,
    )

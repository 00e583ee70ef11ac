"""About how much disk a run will take, for a dry run to state."""

import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from atlas.workflow.events import Events
from atlas.workflow.plan import Plan, audit_file
from atlas.workflow.survey import Cell

FLOAT = 4  # bytes
COPIES = 2  # one in the cache, and one among the results
ROW_BYTES = 600  # of a clip in the tables and the metrics
CELL_BYTES = 500_000  # of logs, metrics and figures
FRAMES_A_SECOND = 50


def needed_bytes(plan: Plan, audited: Collection[Cell]) -> int:
    """Count the stages that have no results yet. Others replace theirs, and grow only the cache."""
    output, config, total = Path(plan.output), plan.config, 0.0
    for cell in plan.cells:
        shape, size = plan.survey.shapes[cell[0]], plan.survey.sizes[cell[1]]
        clip = COPIES * FLOAT * shape.width * (shape.blocks + 1)
        if not output.joinpath("activations", *cell, "clean.zarr").exists():
            total += CELL_BYTES + size.clips * (clip + ROW_BYTES)
        if size.transcribed and not output.joinpath("metrics", *cell, "recognition.json").exists():
            frames = size.transcribed * size.seconds * FRAMES_A_SECOND * len(plan.heads[cell[0]])
            total += frames * shape.width * (FLOAT if config.precision == "float32" else 2)
        if cell in audited and not (output / audit_file(cell)).exists():
            sae = 2 * config.sae.expansion * shape.width**2 * FLOAT * COPIES
            total += sae * len(config.seeds) * len(plan.layers[cell[0]])
            total += CELL_BYTES + plan.corrupted_clips(size) * clip
    return round(total)


def note_disk(plan: Plan, audited: Collection[Cell]) -> None:
    need, free = needed_bytes(plan, audited), shutil.disk_usage(plan.output).free
    if need:
        Events(sys.stderr).note(
            f"Disk: about {_amount(need)} more, with the cache and without checkpoints. "
            f"{plan.output} has {_amount(free)} free" + ("." if need < free else ": too little.")
        )


def _amount(size: float) -> str:
    value, unit = (size / 1e9, "GB") if size >= 1e9 else (size / 1e6, "MB")
    return f"{value:,.0f} {unit}" if value >= 10 else f"{value:.1f} {unit}"

"""About how much disk a run will take, for a dry run to state."""

import shutil
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from atlas.errors import InputError
from atlas.files import read_json
from atlas.tasks import TASKS
from atlas.workflow.events import Events
from atlas.workflow.plan import Plan, audit_file
from atlas.workflow.survey import Cell

FLOAT = 4  # bytes
COPIES = 2  # one in the cache, and one among the results
ROW_BYTES = 600  # of a clip in the tables and the metrics
CELL_BYTES = 500_000  # of logs, metrics and figures
AUDIT_BYTES = 5_000_000  # of an audit's metrics and pages
REPORT_BYTES = 5_000_000  # mostly plotly's script
FRAMES_A_SECOND = 50
SOUND_BYTES = 6000  # of a second in the report, with its spectrogram
MISTAKEN = 0.1  # a guess at the share of the labelled clips that the report plays as mistakes


def needed_bytes(plan: Plan, audited: Collection[Cell]) -> int:
    """Count new clips, and stages that have no results yet. A stage run again replaces its own."""
    output, config, total = Path(plan.output), plan.config, 0.0
    sounds, most_sounds = 0.0, config.report.audio_mb * 1e6
    for cell in plan.cells:
        shape, size = plan.survey.shapes[cell[0]], plan.survey.sizes[cell[1]]
        clip = COPIES * FLOAT * shape.width * (shape.blocks + 1)
        if not output.joinpath("activations", *cell, "clean.zarr").exists():
            total += CELL_BYTES + size.clips * (clip + ROW_BYTES)
            seconds = min(size.seconds, config.report.excerpt_seconds)
            sounds += MISTAKEN * size.labelled * seconds * SOUND_BYTES
        else:
            total += max(0, size.clips - _listed(output, cell[1])) * (clip + ROW_BYTES)
        if not output.joinpath((task := TASKS[size.task]).heads_folder, *cell).exists():
            heard, heads = size.labelled * size.seconds * FRAMES_A_SECOND, len(plan.heads[cell[0]])
            frames = task.held_frames(heard, heads, shape.blocks + 1)
            total += frames * shape.width * (FLOAT if config.precision == "float32" else 2)
        if cell in audited and not (output / audit_file(cell)).exists():
            sae = 2 * config.sae.expansion * shape.width**2 * FLOAT * COPIES
            total += sae * len(config.seeds) * len(plan.layers[cell[0]])
            total += 3 * config.frame_features.expansion * 2 * shape.width**2 * FLOAT  # two cached
            total += AUDIT_BYTES + plan.corrupted_clips(size) * clip
            sounds = most_sounds
    total += sum(
        size.packed for name, size in plan.survey.sizes.items() if not _listed(output, name)
    )
    if total and not (output / "report").exists():
        total += REPORT_BYTES
    return round(total + min(sounds, most_sounds))


def _listed(output: Path, dataset: str) -> int:
    """Return how many clips the corpus had at its last run."""
    with suppress(InputError, OSError):
        return sum(read_json(output / "datasets" / dataset / "corpus.json")["clips"].values())
    return 0


def note_disk(plan: Plan, audited: Collection[Cell]) -> None:
    if not (need := needed_bytes(plan, audited)):
        return
    cache = next(place for place in (Path(plan.cache), *Path(plan.cache).parents) if place.exists())
    text = f"Disk: about {amount(need)} more, with the cache and without checkpoints. "
    text += _room(Path(plan.output), need)
    if cache.stat().st_dev != Path(plan.output).stat().st_dev:
        text += f" Up to half of that goes to the cache. {_room(cache, need / COPIES)}"
    Events(sys.stderr).note(text)


def _room(folder: Path, need: float) -> str:
    free = shutil.disk_usage(folder).free
    return f"{folder} has {amount(free)} free" + ("." if need < free else ": too little.")


def amount(size: float) -> str:
    value, unit = (size / 1e9, "GB") if size >= 1e9 else (size / 1e6, "MB")
    return f"{value:,.0f} {unit}" if value >= 10 else f"{value:.1f} {unit}"

"""From an export and audio to a store of its one layer, and its head's answers."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import zarr
from numpy.typing import NDArray

from atlas.audio import AudioFacts
from atlas.checks.lengths import unfamiliar_clips
from atlas.corpora.check import check_skipped, open_clips
from atlas.corpora.clips import SKIPPED_COLUMNS, Clip
from atlas.corpora.listing import Entry, Listing, Roles, is_span
from atlas.errors import InputError, examples
from atlas.export.framing import FRAME_ARRAYS, Framing
from atlas.export.listing import list_audio
from atlas.export.running import Running
from atlas.export.vectors import Vectors
from atlas.files import StrPath, absolute, remove_stale_drafts
from atlas.spreadsheets import write_csv
from atlas.stores.activations import layer_name, write_store
from atlas.stores.progress import progress_toward
from atlas.tasks import TASKS
from atlas.tasks.head import CLASS_COLUMN

HEADS = [task.head_type() for task in TASKS.values()]
CLIP, SPAN = ("clip_id", "path"), ("clip_id", "path", "start", "end")
MARK = ("novelty", "unfamiliar")  # the last columns, if the export can say
# Each table that may lie beside a store, after each header that it may have.
TABLES = [((*place, *head.columns), head.table) for head in HEADS for place in (CLIP, SPAN)]
TABLES += [(SKIPPED_COLUMNS, "skipped")]


def embed_corpus(
    run: Running, audio: StrPath, output: StrPath, *, roles: Roles, max_skipped: float, frames: bool
) -> dict[str, Path]:
    """Return the files that were written, by title. The tables lie beside the store."""
    store = Path(absolute(output)).resolve()
    stem = store.name.removesuffix(".zarr")
    tables = {name: store.parent / f"{stem}.{name}.csv" for _, name in TABLES}
    _check_replaceable(store, tables)
    model, head, crop = run.model, run.model.head, run.export.settings.max_seconds
    listing = list_audio(audio, crop, roles)
    with progress_toward(store) as work:
        listing = run.ready(listing, work)
        work.begin(
            run.identity | {"frames": frames, "columns": head and head.header}, run.reporter.note
        )
        framing = Framing(run, listing) if frames else None
        clips, skipped = _checked(run, listing, framing, max_skipped)
        vectors = Vectors(run, work)
        if framing:
            framing.extract(clips, work, vectors)
        vectors.extract(clips)

        def read_rows(rows: slice) -> Iterator[NDArray[np.float32]]:
            yield np.stack([vectors.of(clip)[0] for clip in clips[rows]])

        def finish(group: zarr.Group) -> dict[str, str]:
            hashes = framing.write(group, clips, work) if framing else {}
            _check_replaceable(store, tables)  # something may have been put there meanwhile
            for table in tables.values():  # no earlier table may outlast its store
                table.unlink(missing_ok=True)
            return hashes

        for path in (store, *tables.values()):
            remove_stale_drafts(path)
        names = [clip.clip_id for clip in clips]
        write_store(store, names, read_rows, run.provenance, model.layer, finish)
        written = {"Vectors and frames" if framing else "Vectors": store}
        if head:
            place = SPAN if any(map(is_span, listing.entries)) else CLIP
            header = [*place, *head.header, *(MARK if run.novelty else ())]
            write_csv(tables[head.table], header, _rows(run, listing, clips, vectors, place))
            written[head.table.capitalize()] = tables[head.table]
        if skipped:
            write_csv(tables["skipped"], SKIPPED_COLUMNS, skipped)
            written["Skipped"] = tables["skipped"]
    return written


def _rows(
    run: Running, listing: Listing, clips: Sequence[Clip], vectors: Vectors, place: Sequence[str]
) -> Iterator[list[object]]:
    """Yield each clip's answers, and then warn of those that were marked."""
    marked = []
    for clip in clips:
        vector, cells = vectors.of(clip)
        row = [*_cells(replace(clip, path=str(listing.origin(Path(clip.path)))), place), *cells]
        if run.novelty:
            novelty = round(float(run.novelty(vector)), 4)
            row += [novelty, str(novelty > 1).lower()]
            marked += [clip.clip_id] * (novelty > 1)
        yield row
    run.warn(unfamiliar_clips(marked, len(clips)))


def _checked(
    run: Running, listing: Listing, framing: Framing | None, max_skipped: float
) -> tuple[list[Clip], list[tuple[str, str]]]:
    """Return the readable clips and the skipped ones, and say what the user should know of them."""
    readable: Sequence[tuple[Entry, AudioFacts]]
    if framing:
        readable, skipped = framing.open_clips()
    else:
        checking = partial(run.reporter.progress, "Checking the clips")
        readable, skipped = open_clips(listing, torch.get_num_threads(), checking, sketched=False)
    found = [*listing.warnings, *check_skipped(listing, skipped, max_skipped)]
    run.warn([*found, *run.model.clip_warnings({e.clip_id: facts for e, facts in readable})])
    if crop := listing.max_seconds:
        read = "make its vector" if framing else "are read"
        run.reporter.note(f"Only the first {crop:g} s of each clip {read}, as in the exported run.")
    if run.model.can("events"):
        run.reporter.note("This model finds events. 'audio-atlas detect' gives their times.")
    return [_unlabelled(entry, facts) for entry, facts in readable], skipped


def _unlabelled(entry: Entry, facts: AudioFacts) -> Clip:
    listed = entry.clip_id, str(entry.path), "", "", "", "", facts.seconds, facts.sha256, "", 0
    return Clip(*listed, start=entry.start, end=entry.end)


def _cells(clip: Clip, columns: Sequence[str]) -> Iterator[object]:
    return ("" if (cell := getattr(clip, name)) is None else cell for name in columns)


def _check_replaceable(store: Path, tables: dict[str, Path]) -> None:
    """Refuse to write where anything but an earlier output of embed would be lost."""
    if store == Path.cwd():
        raise InputError(f"{store} is the working directory. Name a store inside it with -o.")
    taken = [table for name, table in tables.items() if not _free(table, name)]
    if store.exists() and (not store.is_dir() or any(store.iterdir())):
        ours = []
        with suppress(OSError, ValueError, LookupError, TypeError):
            made = json.loads((store / "zarr.json").read_bytes())["attributes"]
            ours = ["zarr.json", "clip_id", *map(layer_name, made["layers"])]
            ours += [name for name in FRAME_ARRAYS if name in made["sha256"]]
            ours = ours if "export" in made else []
        if not ours or any(file.name not in ours for file in store.iterdir()):
            taken.insert(0, store)
    if taken:
        raise InputError(
            f"{examples(map(str, taken))} holds something that embed did not write. "
            "Name another store with -o."
        )


def _free(table: Path, name: str) -> bool:
    if not table.is_file():
        return not table.exists()
    with table.open(newline="", encoding="utf-8") as file, suppress(ValueError, csv.Error):
        found = [x for x in next(csv.reader(file), []) if not x.startswith(CLASS_COLUMN)]
        return (tuple(x for x in found if x not in MARK), name) in TABLES
    return False

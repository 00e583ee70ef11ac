"""How `select` takes in a table that `suggest` wrote, or a copy of it."""

import glob
import json
import os
from dataclasses import replace
from pathlib import Path

from atlas.cli.settings import OPTIONS, Request, identity
from atlas.config import parse_config, read_config
from atlas.corpora.formats import open_table
from atlas.corpora.listing import PICKED
from atlas.corpora.roles import roles_of
from atlas.corpora.tables import sought
from atlas.errors import InputError
from atlas.files import Json, absolute
from atlas.labelling.desk import DOWNLOADS, FOLDER, PLACE, Desk, is_table
from atlas.labelling.sheet import SUGGESTED, Sheet, labels_of, picks_among, read_sheet
from atlas.report.progress import Display
from atlas.workflow.guard import take_lock


def with_labels(request: Request, dry_run: bool) -> Request:
    """Let a dataset's table, or a copy of it, take the dataset's place. So may its origin again."""
    results, audio = Path(absolute(request.output)), Path(absolute(request.audio))
    plain = parse_config({"datasets": [{"path": str(audio)}]}, OPTIONS).datasets[0].name
    name = request.name or plain
    desks = _desks(results)
    # A table of the user's own may lie in the results folder whose picks it labels.
    homes = (home for home in audio.parents[:2] if (home / FOLDER / "kept").is_dir())
    pickers = [*desks, *(desk for home in homes if home != results for desk in _desks(home))]
    if is_table(audio, audio.stem) and audio.parents[1].resolve() != results.resolve():
        request = _from_elsewhere(request, audio, results, dry_run)
    desk = next((one for one in desks if one.is_called(name)), None)
    if desk and identity(str(audio)) == identity(desk.notes.origin.get("path", "/")):
        Display().note(f"This run does not use the labels in {desk.table}. Name that to use them.")
        request = _with_picks(request, _rows(request, audio, desk.notes.origin)[1], pickers)
        request = replace(request, name=desk.dataset, place=desk.notes.origin)
    elif desk and (moved := _take_in(request, audio, desk, dry_run)):
        request = moved
    elif pickers:
        is_copy, rows = _rows(request, audio)
        request = _with_picks(request, rows, pickers)
        desk = next((one for one in desks if rows and rows.keys() & one.kept().keys()), None)
        if desk and is_copy:
            Display().note(
                f"'{name}' is a dataset of its own. To add its labels to those of "
                f"'{desk.dataset}' instead, pass --name {desk.dataset}."
            )
            request = replace(request, inherited=desk.notes.settings)
    for dataset in (request.name or name, *([desk.dataset] if desk else [])):
        records = results.glob(f"records/*/{glob.escape(dataset)}.json")
        if encoders := request.encoders or sorted(file.parent.name for file in records):
            return replace(request, encoders=encoders)
    raise InputError("Name an encoder with -e, as in -e whisper-small.")


def _desks(results: Path) -> list[Desk]:
    files = sorted(results.glob(f"{FOLDER}/*.json"), key=lambda file: -file.stat().st_mtime_ns)
    return [Desk(results, file.stem) for file in files]


def _from_elsewhere(request: Request, table: Path, results: Path, dry_run: bool) -> Request:
    """The table of another results folder brings its labels, its settings and its vectors."""
    home = table.parents[1]
    if not (table.with_suffix(".json").exists() and os.access(home, os.W_OK)):
        return request
    desk = Desk(home, table.stem)
    _take_in(request, table, desk, dry_run)
    request = replace(request, inherited=desk.notes.settings)
    if (results / "config.yaml").exists() or not (file := home / "config.yaml").exists():
        return request
    cache = absolute(parse_config(read_config(file), file).cache or home / "cache")
    Display().note(f"This run shares the vectors in {cache}.")
    return replace(request, assignments=[f"cache={json.dumps(cache)}", *request.assignments])


def _take_in(request: Request, audio: Path, desk: Desk, dry_run: bool) -> Request | None:
    """Bring the new labels into the dataset's table. Return None if `audio` is something else."""
    with take_lock(desk.table.parents[1], "command"):
        (sheet, said), own = desk.read(), audio.resolve() == desk.table.resolve()
        is_copy, copy = (False, {}) if own else _rows(request, audio)
        if not (sheet and (own or (is_copy and copy.keys() & sheet.keys()))):
            return None
        taken = [*desk.take_downloads(sheet)]
        if copy and not any(str(audio) in text for text in taken):  # else it was one of those
            taken.append(desk.take(sheet, copy, audio, whole=True))
        if not dry_run:
            desk.write(sheet, changed=bool(said or taken))
    for text in (*said, *taken):
        Display().note(f"Without --dry-run: {text}" if dry_run else text)
    if labels_of(sheet) == desk.notes.written:
        Display().note(
            f"{desk.table} has no new label. If the page saved its table outside {DOWNLOADS}, "
            "name that file instead."
        )
    if copy:  # its columns have been read
        request = replace(request, label=None, columns={})
    place = dict.fromkeys(PLACE) | {"path": str(desk.table)}
    place["target"] = "target" if desk.notes.origin.get("target") else None
    request = replace(request, audio=str(desk.table), name=desk.dataset)
    return replace(request, place=place, inherited=desk.notes.settings)


def _rows(request: Request, audio: Path, origin: Json | None = None) -> tuple[bool, Sheet]:
    """Return whether a table began as one of `suggest`, and its rows. A folder has none.

    origin: the columns that an earlier command named.
    """
    given = origin or {}
    roles = roles_of(request.columns or given.get("columns"), request.label or given.get("label"))
    is_copy = False
    try:
        is_copy = SUGGESTED in open_table(audio, sought(roles)).header
        return is_copy, read_sheet(audio, roles)
    except (InputError, OSError):
        if is_copy:
            raise
        return False, {}  # listing it will say why, if it is no folder


def _with_picks(request: Request, rows: Sheet, desks: list[Desk]) -> Request:
    """A table without the column PICKED does not tell the workflow how its labels were chosen."""
    labelled = labels_of(rows)
    tables = [
        str(desk.last)
        for desk in desks
        if labelled and any(PICKED not in rows[key] for key in picks_among(labelled, [desk.kept()]))
    ]
    return replace(request, picked_in=sorted(tables) or None)

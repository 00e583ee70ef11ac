"""The table that holds a dataset's labels while they are being made."""

from collections.abc import Collection, Iterable, Sequence
from os.path import exists, normpath
from pathlib import Path

import numpy as np

from atlas.corpora.clips import Clip
from atlas.corpora.listing import PICKED, SKIPPED, SPREAD, UNSURE, Entry, Placed, Roles, is_span
from atlas.corpora.tables import whole_rows
from atlas.errors import InputError
from atlas.events import span_name, without_times
from atlas.spreadsheets import guard, write_csv

SUGGESTED = "suggested"  # the column that numbers the clips of this round
ALWAYS = ("path", "label", SUGGESTED, PICKED, "split")
NEVER_LOST = ("label", PICKED, "split", "group", "fold")
BOM = "\ufeff"
FAVOURED = 1.5  # how many times as often as other clips picks have a label, if labels follow them

Row = dict[str, str]  # the cells that are filled, by heading
Sheet = dict[str, Row]  # by `key_of`


def key_of(clip: Placed) -> str:
    return span_name(normpath(clip.path), clip.start, clip.end)


def row_of(clip: Entry | Clip) -> Row:
    """The path is absolute, so that a copy of the table works in any folder."""
    path = str(clip.path)
    plain = path.isprintable() and path == guard(path).strip() and "\\" not in path
    row = {"path": path if plain else Path(path).as_uri()}
    for name, time in (("start", clip.start), ("end", clip.end)) if is_span(clip) else ():
        row[name] = "" if time is None else np.format_float_positional(time, trim="-")
    roles = ("label", "split", "group", "fold", "transcript", "target")
    return _filled(row | {role: getattr(clip, role) for role in roles})


def read_sheet(file: Path, roles: Roles | None = None) -> Sheet:
    sheet: Sheet = {}
    for place, entry, others in whole_rows(file, roles or {}):
        row, earlier = row_of(entry) | _filled(others), sheet.get(key_of(entry), {})
        if earlier.get("label", entry.label) != entry.label != "":
            raise InputError(
                f"{place}: '{entry.clip_id}' is listed twice, as '{earlier['label']}' and as "
                f"'{entry.label}'. Keep one row for it."
            )
        sheet[key_of(entry)] = earlier | row
    return sheet


def cells_of(sheet: Sheet) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows.

    Excel garbles what is not ASCII unless the file begins with a byte-order mark. A script may take
    that for a part of the first heading, which is then one that scripts do not need.
    """
    names = [*ALWAYS, *(name for row in sheet.values() for name in row)]
    plain = all(text.isascii() for row in sheet.values() for text in (*row, *row.values()))
    header = [*dict.fromkeys(names if plain else [PICKED, *names])]
    rows = [[row.get(name, "") for name in header] for row in sheet.values()]
    return (header if plain else [BOM + PICKED, *header[1:]]), rows


def write_sheet(file: Path, sheet: Sheet) -> None:
    write_csv(file, *cells_of(sheet))


def labels_of(sheet: Sheet) -> dict[str, str]:
    return {key: row["label"] for key, row in sheet.items() if "label" in row}


def picks_among(labelled: Collection[str], sheets: Iterable[Sheet]) -> dict[str, str]:
    """Return how `suggest` picked those of another table's labelled clips that it chose to learn.

    Labels of the whole corpus, or of a random part, hold some picks too, and owe nothing to them.
    """
    found: dict[str, str] = {}
    for sheet in sheets:
        picks = {key for key, row in sheet.items() if row.get(PICKED) in (SPREAD, UNSURE)}
        others = sheet.keys() - picks
        taken, also = picks.intersection(labelled), others.intersection(labelled)
        if len(taken) * len(others) > FAVOURED * len(also) * len(picks):
            found |= {key: sheet[key][PICKED] for key in taken}
    return found


def picks_in(tables: Sequence[str], clips: Iterable[Entry | Clip]) -> dict[str, str]:
    """The same, for a dataset's `picked_in`. A table may have gone with its results folder."""
    sheets = [read_sheet(Path(table)) for table in tables if exists(table)]
    return picks_among({key_of(clip) for clip in clips if clip.label}, sheets) if sheets else {}


def restored(sheet: Sheet, kept: Sheet) -> Sheet:
    """Return a table with what it has lost, to a filter, a script or a window with an old version.

    A row may go with its audio, or give way to a new span of it. A label goes if its clip is marked
    as skipped.
    """
    whole, recut = dict(sheet), set(map(without_times, sheet.keys() - kept.keys()))
    for key, old in kept.items():
        if (row := sheet.get(key)) is None:
            if (file := without_times(key)) not in recut and exists(file):
                whole[key] = old
        elif row.get(PICKED) != SKIPPED:
            lost = {name: old[name] for name in NEVER_LOST if name in old}
            if old.get(PICKED) == SKIPPED:
                del lost[PICKED]
            whole[key] = lost | row
    return whole


def joined(
    origin: Sheet, sheet: Sheet, given: dict[str, str], units: Sequence[int] | None
) -> Sheet:
    """Return a corpus as it is now, with what was added to an earlier table of it.

    given: the labels that this table had from the corpus. units: of the corpus's rows, if its split
    is of our making. The table's then stays, so that no clip picked to learn from comes into test.
    """
    added = {key: row for key, row in sheet.items() if row.get("label") != given.get(key)}
    new = {
        key: sheet.get(key, {}) | row | {"label": row.get("label", "")}
        for key, row in origin.items()
    }
    if units and added:
        before = [sheet.get(key, {}).get("split") for key in origin]
        sides = {unit: split for unit, split in zip(units, before, strict=True) if split}
        for row, unit, split in zip(new.values(), units, before, strict=True):
            row["split"] = split or sides.get(unit, row["split"])
    for key, row in added.items():
        new[key] = new.get(key, row) | {"label": row.get("label", "")}
    return {key: _filled(row) for key, row in new.items()}


def _filled(row: Row) -> Row:
    return {name: " ".join(cell.splitlines()) for name, cell in row.items() if cell}

"""From a table of any format to its clips."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from os.path import lexists, normpath
from pathlib import Path
from sys import intern

from atlas.checks import Caveat
from atlas.checks import listing as checks
from atlas.corpora.cells import Joined, as_heading, tidy
from atlas.corpora.columns import column_option, heading_role, may_have_role
from atlas.corpora.formats import open_table
from atlas.corpora.formats.table import NoHeader, Row, Sought, Table
from atlas.corpora.listing import PICKED, Entry, Listing, Roles, as_split, is_span
from atlas.corpora.paths import locate, locate_from_any, upward
from atlas.corpora.roles import (
    AUDIO_ROLES,
    NEMO_BLANKS,
    ROLES,
    TIME_ROLES,
    Columns,
    assign,
    path_headings,
)
from atlas.corpora.times import NO_PLACE, read_spans
from atlas.errors import InputError
from atlas.events import span_name
from atlas.spreadsheets import unguard

Cells = dict[str, list[str]]  # a cell for each row, by heading or by role


def list_table(file: Path, roles: Roles) -> Listing:
    """Read a table of clips."""
    return list_rows(_open(file, roles), roles, file.parent)


def list_paths(file: Path, roles: Roles | None = None) -> Listing:
    """Read only the files and spans of a table. Its labels, groups and splits may be anything."""
    used = {role: name for role, name in (roles or {}).items() if role in AUDIO_ROLES}
    listing = list_spans(_open(file, used), used, file.parent)
    idle = checks.unused_roles([role for role in roles or {} if role not in used])
    return replace(listing, warnings=[*listing.warnings, *idle])


def sought(roles: Roles) -> Sought:
    return Sought(path_headings(roles), [*ROLES, *map(as_heading, filter(None, roles.values()))])


def list_rows(table: Table, roles: Roles, folder: Path) -> Listing:
    """folder: where relative paths begin."""
    columns = _columns(table, roles)
    read, unread = columns.read, columns.unread
    for role in ("group", "split", "fold"):
        if role not in (*roles, *read) and f"{role}s" in unread:
            raise InputError(
                f"{table.source}: rename the column '{role}s' to '{role}', or pass "
                f"{column_option(role, f'{role}s')}."
            )
    numbers, entries, kept, warnings = _read(table, columns, folder)
    if columns.is_nemo and "group" not in roles and "group" not in table.header:
        entries = without_idle_speakers(entries)
    marks = [row[PICKED] for _, row in table.rows()] if PICKED in unread else []
    picked = {entry.clip_id: mark for entry, mark in zip(entries, marks, strict=False) if mark}
    rows, again, clash = _distinct(table, numbers, entries, kept)
    entries, kept = [entries[row] for row in rows], _only(kept, rows)
    warnings += checks.column_warnings(table.name, kept, entries, read)
    warnings += _repeats(table, again, unread) if again else []
    if not {"label", "transcript"} & {*read, *roles}:
        warnings += checks.unread_targets(table.name, unread, len(entries))
    task = "transcribe" if "transcript" in read and "label" not in read else "classify"
    listing = Listing(str(table.source), "table", entries, task=task, warnings=[*warnings])
    return replace(listing, relabelled=clash, picked=picked)


def whole_rows(file: Path, roles: Roles) -> Iterator[tuple[str, Entry, Row]]:
    """Yield each row's place, its clip, and its cells that have no role."""
    table = _open(file, roles)
    columns = _columns(table, roles)
    _, entries, _, _ = _read(table, columns, file.parent)
    for entry, (number, row) in zip(entries, table.rows(), strict=True):
        yield table.place(number), entry, {name: unguard(row[name]) for name in columns.unread}


def list_spans(table: Table, roles: Roles, folder: Path, every: bool = False) -> Listing:
    """every: whether each row is a clip, even if it is the same as another."""
    columns = _columns(table, roles)
    read = {role: name for role, name in columns.read.items() if role in AUDIO_ROLES}
    numbers, entries, kept, warnings = _read(table, replace(columns, read=read), folder, every)
    if not every:
        rows, again, _ = _distinct(table, numbers, entries, kept)
        entries, kept = [entries[row] for row in rows], _only(kept, rows)
        warnings += checks.files_listed_twice(table.name, table.places(again), len(entries))
    warnings += checks.time_warnings(table.name, kept, read)
    return Listing(str(table.source), "table", entries, warnings=[*warnings])


def _open(file: Path, roles: Roles) -> Table:
    try:
        return open_table(file, sought(roles))
    except NoHeader as error:
        advice = "Name the column of audio files with --column path=NAME."
        raise InputError(f"{error} {advice}") from None


def _columns(table: Table, roles: Roles) -> Columns:
    table.require(filter(None, map(as_heading, roles.values())))
    # Columns of dates say when a file was recorded, and mark no part of it.
    edges = [name for name in ("start", "end") if name in table.header and name not in roles]
    if edges and all(NO_PLACE.fullmatch(row[name]) for _, row in table.rows() for name in edges):
        roles = {**dict.fromkeys(edges, ""), **roles}
    return assign(table.source, table.header, roles)


def _read(
    table: Table, columns: Columns, folder: Path, every: bool = False
) -> tuple[list[int], list[Entry], Cells, list[str]]:
    """Return each row's number and clip, the unread columns that may have a role, and warnings."""
    numbers, entries, begun = [], [], set()
    kept: Cells = {name: [] for name in columns.unread}
    times: Cells = {role: [] for role in TIME_ROLES if role in columns.read}
    for number, row in table.rows(columns.read.values(), every):
        numbers.append(number)
        said = _by_role(row, columns)
        try:
            entries.append(_entry(folder, said))
        except InputError as error:
            raise InputError(f"{table.place(number)}: {error}") from None
        for role, cells in times.items():
            cells.append(said[role])
        for name in list(kept):
            kept[name].append(intern(str(row[name])))
            if row[name] and name not in begun:
                begun.add(name)
                if not may_have_role(name, row[name]):
                    del kept[name]
    if columns.is_nemo:
        paths, warnings = locate_from_any(Path(table.source), entries, upward(folder))
    else:
        paths, warnings = locate(Path(table.source), entries, folder)
    for at, path in enumerate(paths):
        if path is not entries[at].path:
            entries[at] = replace(entries[at], path=path)
    if times:
        files: dict[str, Path] = {}  # however its rows spell it, a recording has one path
        paths = [files.setdefault(normpath(path), path) for path in paths]
        for at, (start, end) in enumerate(read_spans(table, columns.read, numbers, times, paths)):
            name, path = span_name(entries[at].clip_id, start, end), paths[at]
            entries[at] = replace(entries[at], clip_id=name, path=path, start=start, end=end)
    if times.keys() == {"start", "end"}:
        edges = zip(numbers, times["start"], times["end"], strict=True)
        warnings = [*warnings, *checks.half_timed_rows(table.place, edges)]
    return numbers, entries, kept, [*table.warnings, *warnings]


def _by_role(row: Row, columns: Columns) -> Row:
    said = {role: row[name] for role, name in columns.read.items()}
    if columns.is_nemo:
        said |= {role: "" for role, blanks in NEMO_BLANKS.items() if said.get(role) in blanks}
    return said


def _entry(folder: Path, said: Row) -> Entry:
    for role, cell in said.items():
        if isinstance(cell, Joined) and role not in ("label", "target"):
            raise InputError(f"the {role} is a list. Give each row one.")
    if not (name := said["path"]):
        raise InputError("the path is empty. Fill it in, or delete the row.")
    if "\0" in name or "\n" in name:
        raise InputError(f"{name!r} is not a path.")
    if "\\" in name and not lexists(folder / name):
        name = name.replace("\\", "/")
    return Entry(
        clip_id=name,
        path=folder / name,
        label=tidy(unguard(said.get("label", ""))),
        transcript=unguard(said.get("transcript", "")),
        group=tidy(unguard(said.get("group", ""))),
        split=as_split(tidy(said.get("split", ""))),
        fold=tidy(unguard(said.get("fold", ""))),
        target=tidy(unguard(said.get("target", ""))),
    )


def without_idle_speakers(entries: list[Entry]) -> list[Entry]:
    """A corpus's one speaker, or speakers that are its labels, leave nothing to hold out."""
    if len({e.group for e in entries}) > 1 and any(e.group != e.label for e in entries):
        return entries
    return [replace(entry, group="") for entry in entries]


def _distinct(
    table: Table, numbers: list[int], entries: list[Entry], kept: Cells
) -> tuple[list[int], dict[int, int], str]:
    """Find the rows that name a clip again. One that gives it another label stays.

    Return the places in `entries` that stay, the number of each other row with that of its first,
    and `Listing.relabelled`.
    """
    firsts: dict[str, int] = {}
    labelled: dict[tuple[int, str], int] = {}
    rows, again, clash = [], {}, ""
    for row, entry in enumerate(entries):
        times = entry.clip_id.rpartition("#t=")[2] if is_span(entry) else ""
        first = firsts.setdefault(f"{normpath(entry.path)}\0{times}", row)
        if first == row:
            rows.append(row)
            continue
        earlier = entries[first]
        twice = (
            f"{table.source}, {table.unit}s {numbers[first]} and {numbers[row]}: "
            f"'{entry.clip_id}' is listed twice with different"
        )
        if _claims(earlier) != _claims(entry):
            raise InputError(f"{twice} values. {_times_advice(kept) or 'Keep one row for it.'}")
        if earlier.label != entry.label:
            first = labelled.setdefault((first, entry.label), row)
        if first == row:
            clash = clash or f"{twice} labels. {_times_advice(kept)}".strip()
            entries[row] = replace(earlier, label=entry.label)
            rows.append(row)
            continue
        again[numbers[row]] = numbers[first]
        for name, cells in kept.items():  # a span is no less unread for being in a later row
            if heading_role(name) == "time" and not cells[first].strip("0.,:"):
                cells[first] = cells[row]
    return rows, again, clash


def _claims(entry: Entry) -> tuple[object, ...]:
    return bool(entry.label), entry.transcript, entry.group, entry.split, entry.fold, entry.target


def _times_advice(kept: Cells) -> str:
    times = [name for name in kept if heading_role(name) == "time"]
    return checks.how_to_read_times(times) if times else ""


def _only(kept: Cells, rows: list[int]) -> Cells:
    return {name: [cells[row] for row in rows] for name, cells in kept.items()}


def _repeats(table: Table, again: dict[int, int], unread: list[str]) -> Iterator[Caveat]:
    """Read the table once more, to tell copies of a row from rows that say something else."""
    wanted = {*again, *again.values()}
    rows = {number: row for number, row in table.rows() if number in wanted}
    differing = {
        number: names
        for number, first in again.items()
        if (names := [name for name in unread if rows[number][name] != rows[first][name]])
    }
    columns = list(dict.fromkeys(chain(*differing.values())))
    yield from checks.rows_of_one_file(table.name, table.places(differing), columns)
    yield from checks.repeated_rows(
        table.name, table.places(n for n in again if n not in differing)
    )

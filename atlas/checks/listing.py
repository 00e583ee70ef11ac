"""What the user gave that was not read, or was read another way. No audio is opened."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence

from atlas.checks import Caveat, check, counted
from atlas.checks.annotations import FORMATS_READ
from atlas.corpora.columns import (
    Role,
    column_option,
    column_role,
    heading_role,
    is_length,
    time_roles,
    time_unit,
)
from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing
from atlas.corpora.spelling import plain_spelling
from atlas.errors import examples

Columns = Mapping[str, Sequence[str]]  # by heading, a cell for each clip
TEXT_LIKE = re.compile(r"transcript|sentence|text")
# The checks that still matter when only the audio is wanted, as in `embed`.
OF_AUDIO = {
    "unread_times",
    "times_beside_spans",
    "half_timed_rows",
    "unread_sheets",
    "unused_roles",
    "files_listed_twice",
    "files_passed_over",
    "moved_paths",
    "foreign_paths",
    "parts_left_out",
    "audio_left_out",
    "background_noise_left_out",
    "times_of_packed_audio",
}

# With few values, such a column holds a kind of clip, as indoor and outdoor do.
BROAD, FEW_KINDS = re.compile(r"(source|location|.group)$"), 3


def column_warnings(
    table: str, unread: Columns, entries: Sequence[Entry], read: Collection[str] = ()
) -> list[Caveat]:
    roles: dict[Role | None, dict[str, Sequence[str]]] = {"split": {}, "source": {}}
    for name, cells in unread.items():
        roles.setdefault(column_role(name, cells), {})[name] = cells
    sources = {name: _shared(cells, entries) for name, cells in roles["source"].items()}
    sources = {name: cells for name, cells in sources.items() if any(cells)}
    broad = {n: c for n, c in sources.items() if BROAD.search(n) and len(set(c)) <= FEW_KINDS}
    sources = {name: cells for name, cells in sources.items() if name not in broad}
    # A split of the table's own, or else its folds, may keep such clips together all the same.
    sides = [entry.split or "train" for entry in entries]
    if not any(entry.split for entry in entries):
        grouped = any(entry.group for entry in entries)
        sides = ["" if grouped else entry.fold for entry in entries]
    whole = {name: cells for name, cells in sources.items() if _within(cells, sides)}
    crossing = {name: cells for name, cells in sources.items() if name not in whole}
    return [
        *time_warnings(table, unread, read),
        *unread_splits(table, roles["split"], entries),
        *unread_groups(table, crossing, any(entry.group for entry in entries)),
        *unread_groups_in_one_split(table, whole),
        *unread_kinds(table, broad),
        *one_source_per_class(table, roles["source"], entries),
    ]


@check("note")
def unread_kinds(table: str, columns: Columns) -> Iterator[str]:
    """A column such as `location`, with few values, was not read."""
    if columns:
        yield (
            f"{_not_read(columns, table)}, and {counted(_filled(columns), 'clip')} share its few "
            f"values. If those are recordings or speakers, pass {_as_group(columns)}."
        )


@check("caution")
def one_source_per_class(table: str, columns: Columns, entries: Sequence[Entry]) -> Iterator[str]:
    """Each class comes from its own speaker or recording."""
    labels = [entry.label for entry in entries]
    if 1 < len(set(labels)) < len(labels):
        for name, cells in columns.items():
            copied = all(
                plain_spelling(a) == plain_spelling(b) for a, b in zip(cells, labels, strict=True)
            )
            if _same_parts(cells, labels) and not copied:
                yield (
                    f"In the {counted(len(labels), 'clip')} of {table}, each class has one value "
                    f"of '{name}'. Unless the labels name those, the score may only tell them "
                    "apart. Add clips of each class from others."
                )


def time_warnings(table: str, unread: Columns, read: Collection[str]) -> list[Caveat]:
    """read: the roles that have a column."""
    times = {name: cells for name, cells in unread.items() if column_role(name, cells) == "time"}
    has_end = "end" in read or "duration" in read
    started = "start" in read or _marked(times)
    if started and not has_end and "end" not in time_roles(list(times)):
        times |= {name: cells for name, cells in unread.items() if is_length(name)}
    if not (marked := _marked(times)):
        return []
    if "start" in read and has_end:
        return times_beside_spans(table, list(marked))
    return unread_times(table, list(times), _filled(marked), "start" in read)


@check("grave")
def unread_times(table: str, names: Sequence[str], clips: int, started: bool) -> Iterator[str]:
    """A column of times was not read."""
    yield (
        f"{_not_read(names, table)}, so {counted(clips, 'clip')} with such times "
        f"{'run to the end of' if started else 'begin at the start of'} the file. "
        f"{how_to_read_times(names, started)} If they mark no part of a file, rename them."
    )


def how_to_read_times(names: Sequence[str], started: bool = False) -> str:
    """started: whether the table's starts are read already."""
    usable = [name for name in names if time_unit(name).endswith("seconds")]
    if not usable:
        unit = time_unit(names[0])
        return f"Convert {names[0]!r} from {unit} to seconds, under the headings 'start' and 'end'."
    roles = time_roles(usable)
    if started and list(roles) == ["start"] and "offset" in roles["start"]:
        roles = {"end": roles["start"]}
    options = " ".join(column_option(role, name) for role, name in roles.items())
    return f"To read the times as spans, pass {options}."


@check("note")
def times_beside_spans(table: str, names: Sequence[str]) -> Iterator[str]:
    """Further columns of times were not read."""
    yield (
        f"{_not_read(names, table)}, because other columns give each span. To use such a column "
        "instead, name it with --column start=NAME or --column end=NAME."
    )


@check("note")
def unused_roles(roles: Sequence[str]) -> Iterator[str]:
    """`--column` named a role that new audio does not need."""
    if roles:
        yield (
            f"The columns named for {examples(roles, 9)} were not read, because new audio needs "
            "only its files and spans. Leave those options out."
        )


@check("grave")
def unread_splits(table: str, columns: Columns, entries: Sequence[Entry]) -> Iterator[str]:
    """A column that gives another split was not read."""
    splits, folds = [entry.split for entry in entries], [entry.fold for entry in entries]

    def adds_nothing(cells: Sequence[str]) -> bool:
        sides = [SPLIT_WORDS.get(cell.lower(), "") for cell in cells]
        if len(set(sides) - {""}) > 1:
            return sides == splits
        return len(set(cells)) == 1 or _same_parts(cells, splits) or _same_parts(cells, folds)

    if names := [name for name, cells in columns.items() if not adds_nothing(cells)]:
        used = "follow 'split'" if any(splits) else "got a seeded split"
        advice = f"pass {column_option('split', names[0])}"
        if not {cell.lower() for cell in columns[names[0]]} <= {"", *SPLIT_WORDS}:
            advice = (
                f"fill it with train, validation and test and {advice}, or pass "
                f"{column_option('fold', names[0])}"
            )
        yield (
            f"{_not_read(names, table)}, and the {counted(len(entries), 'clip')} {used}. To use "
            f"it, {advice}."
        )


@check("grave")
def unread_groups(table: str, columns: Columns, grouped: bool) -> Iterator[str]:
    """A column of speakers or recordings was not read as groups."""
    if columns:
        advice = f"Pass {_as_group(columns)}" + " in place of the present groups" * grouped
        yield (
            f"{_not_read(columns, table)}, and {counted(_filled(columns), 'clip')} share a value "
            "there with another. If clips of one speaker or recording are in both train and test, "
            f"scores are inflated. {advice} to keep them together."
        )


@check("note")
def unread_groups_in_one_split(table: str, columns: Columns) -> Iterator[str]:
    """The split respects an unread column of groups, but intervals do not."""
    if columns:
        yield (
            f"{_not_read(columns, table)}. The {counted(_filled(columns), 'clip')} that share a "
            f"value there are on one side of the split all the same. Pass {_as_group(columns)} "
            "for intervals and cross-validation to keep them together too."
        )


@check("caution")
def unread_targets(table: str, unread: Sequence[str], clips: int) -> Iterator[str]:
    """A table has other columns, but no labels or transcripts.

    unread: the headings of a table that has neither labels nor transcripts.
    """
    if texts := [name for name in unread if TEXT_LIKE.match(name)]:
        yield (
            f"{_not_read(texts[:1], table)}, so its {counted(clips, 'clip')} have no text. To "
            f"choose a layer for speech recognition, pass {column_option('transcript', texts[0])}."
        )
    elif unread:
        yield (
            f"{table} has no 'label' column for its {counted(clips, 'clip')}. If the labels are in "
            f"another column ({examples(unread, 6)}), name it with --label."
        )


@check("grave")
def columns_added_to_layout(table: str, layout: str, added: Iterable[str]) -> Iterator[str]:
    """Columns added to a published corpus's table were not read."""
    if names := [name for name in added if name == "label" or heading_role(name)]:
        yield (
            f"{_not_read(names, table)}: every clip was listed as {layout} lists it. To use "
            "columns of your own, put them in a plain table, with a 'path' to each clip."
        )


@check("note")
def unread_sheets(table: str, read: str, others: Sequence[str]) -> Iterator[str]:
    """A workbook's other sheets were not read."""
    if others:
        yield (
            f"Only the sheet {read!r} of {table} was read, and not {examples(map(repr, others))}. "
            "If labels, groups or splits are there, copy them to that sheet."
        )


@check("note")
def repeated_rows(table: str, lines: Sequence[str]) -> Iterator[str]:
    """Repeated rows were read once."""
    if lines:
        yield f"Repeated rows of {table} were read once: {examples(lines)}."


@check("caution")
def rows_of_one_file(table: str, lines: Sequence[str], columns: Sequence[str]) -> Iterator[str]:
    """Rows that differ only in unread columns became one clip."""
    if lines:
        yield (
            f"{table} has {counted(len(lines), 'row')} with the audio of an earlier row and "
            f"another value in {examples(map(repr, columns))} ({examples(lines)}). That is not "
            "read, so such rows are one clip. Give each clip its own file, or a start and an end."
        )


@check("note")
def files_listed_twice(table: str, lines: Sequence[str], clips: int) -> Iterator[str]:
    """New audio that is listed twice gets one result."""
    if lines:
        yield (
            f"{table} has {counted(len(lines), 'row')} with the audio of an earlier row "
            f"({examples(lines)}). Each file or span is read once, which makes "
            f"{counted(clips, 'clip')}, so match results to rows by name and not by position."
        )


@check("note")
def moved_paths(table: str, count: int, old: str) -> Iterator[str]:
    """Paths from another machine were read from the table's folder."""
    if count:
        yield (
            f"{table} has {counted(count, 'path')} in {old}, where the files are not. They were "
            "looked for in the table's own folder instead. Write paths relative to the table."
        )


@check("caution")
def foreign_paths(table: str, names: Sequence[str]) -> Iterator[str]:
    """Paths lead to a Windows drive, a share or the web."""
    if names:
        yield (
            f"{table} has {counted(len(names), 'path')} on a Windows drive, a network share or the "
            f"web, which cannot be opened here, such as {names[0]}. Copy the audio to this "
            "machine, and write paths relative to the table."
        )


@check("grave")
def unread_metadata(names: Sequence[str], listing: Listing) -> Iterator[str]:
    """A table beside the audio was not read."""
    if names:
        labels = "no labels, groups or splits"
        if any(entry.label for entry in listing.entries):
            labels = "only what the names of their folders and files say"
        if listing.official_split or any(entry.transcript for entry in listing.entries):
            labels = f"only what the layout of {listing.layout} says"
        yield (
            f"Metadata beside the audio was not read: {examples(names)}. The "
            f"{counted(len(listing.entries), 'clip')} have {labels}. To use it, name a CSV table "
            "with 'path' and any of 'label', 'group' and 'split' in place of the folder."
        )


@check("grave")
def unread_split_lists(names: Sequence[str], listing: Listing) -> Iterator[str]:
    """A list such as `test_files.txt` was not read."""
    if names:
        given = any(entry.split for entry in listing.entries)
        used = "the split of their folders or layout" if given else "a seeded split"
        yield (
            f"Lists that seem to give a split were not read: {examples(names)}. The "
            f"{counted(len(listing.entries), 'clip')} got {used}. To use the lists, put the "
            "clips in one table with a 'split' column."
        )


@check("grave")
def unread_split_folders(entries: Sequence[Entry]) -> Iterator[str]:
    """Split folders inside class folders were not read."""
    found = [
        (SPLIT_WORDS[folder.lower()], entry.clip_id)
        for entry in entries
        if not entry.split
        for folder in entry.clip_id.split("/")[1:-1][-1:]
        if folder.lower() in SPLIT_WORDS
    ]
    if len({split for split, _ in found}) > 1:
        yield (
            f"Split folders inside other folders were not read, so {counted(len(found), 'clip')} "
            f"such as {found[0][1]} got a seeded split. Put the split first, as in train/dog/a.wav."
        )


@check("caution")
def unread_annotations(names: Sequence[str]) -> Iterator[str]:
    """Transcripts or annotations in another format were not read."""
    if names:
        yield (
            f"Annotations or transcripts in {counted(len(names), 'file')} were not read: "
            f"{examples(names)}. {FORMATS_READ} To use others, list their clips in a table."
        )


@check("note")
def files_passed_over(names: Sequence[str]) -> Iterator[str]:
    """Files without an audio suffix were passed over."""
    if names:
        yield (
            f"Passed over {counted(len(names), 'file')} with no known suffix of audio: "
            f"{by_suffix(names)}. If any holds audio, list the clips in a table, which may name "
            "any file."
        )


@check("note")
def empty_split_tables(names: Sequence[str], read: Sequence[str], clips: int) -> Iterator[str]:
    """The table of a split has no rows."""
    if names:
        yield (
            f"No clip is listed in {examples(names)}, so the {counted(clips, 'clip')} come from "
            f"{examples(read)} and are split anew where needed. Do not compare the scores with "
            "published ones."
        )


@check("note")
def rearranged_corpus(corpus: str, source: str, clips: int) -> Iterator[str]:
    """A published corpus's clips are in your own folders."""
    yield (
        f"These {clips:,} clips are named as in {corpus}, but are not in its layout. Labels come "
        f"from the folders, and each {source} is a group. The official split is not used."
    )


def by_suffix(names: Sequence[str]) -> str:
    """Write '3 .mov (such as a.mov), 1 .zip (b.zip)'."""
    suffixes = [os.path.splitext(name)[1].lower() or "without a suffix" for name in names]
    first = dict(zip(reversed(suffixes), reversed(names), strict=True))
    kinds = Counter(suffixes).most_common()
    return examples((f"{n:,} {s} ({'such as ' * (n > 1)}{first[s]})" for s, n in kinds), 8)


def _not_read(names: Iterable[str], table: str) -> str:
    quoted = [repr(name) for name in names]
    if len(quoted) == 1:
        return f"The column {quoted[0]} of {table} was not read"
    return f"The columns {examples(quoted, 8)} of {table} were not read"


def _as_group(columns: Columns) -> str:
    return column_option("group", next(iter(columns)))


def _marked(times: Columns) -> Columns:
    return {name: cells for name, cells in times.items() if re.search("[1-9]", "".join(set(cells)))}


def _filled(columns: Columns) -> int:
    return sum(map(any, zip(*columns.values(), strict=True)))


def _shared(cells: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    """Return the cells that another clip has too, or none if grouping by them would add nothing."""
    cells = list(map(plain_spelling, cells))
    counts = Counter(cells)
    shared = [cell if counts[cell] > 1 else "" for cell in cells]
    is_label = _same_parts(cells, [entry.label for entry in entries])
    grouped = _within(shared, [plain_spelling(entry.group) for entry in entries])
    return [] if len(counts) == 1 or is_label or grouped else shared


def _within(cells: Sequence[str], parts: Sequence[str]) -> bool:
    """Tell whether the clips that share a cell are all in one part. '' is no part."""
    pairs = {(cell, part) for cell, part in zip(cells, parts, strict=True) if cell}
    return len(pairs) == len(dict(pairs)) and all(part for _, part in pairs)


def _same_parts(one: Sequence[Hashable], other: Sequence[Hashable]) -> bool:
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


@check("note")
def half_timed_rows(
    place: Callable[[int], str], times: Iterable[tuple[int, str, str]]
) -> Iterator[str]:
    """A few rows lack their start or their end.

    times: each row's number, start and end, as written.
    """
    timed = [(number, bool(start and end)) for number, start, end in times if start or end]
    halves = [number for number, both in timed if not both]
    if 0 < 2 * len(halves) < len(timed):
        yield (
            f"The start or the end is empty in {counted(len(halves), 'row')}, first in "
            f"{place(halves[0])}, so those run from their file's beginning or to its end. If "
            "they should not, fill in the time."
        )

"""CSV and TSV tables as people save them."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from operator import eq
from os.path import lexists, normpath
from pathlib import Path

from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing, check_count
from atlas.errors import InputError, did_you_mean, examples
from atlas.limits import MAX_TABLE_BYTES

COLUMNS = ("path", "label", "transcript", "group", "split", "fold")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # lines; those above the header are a title
GROUP_LIKE = ("speaker", "actor", "recording", "session", "subject", "patient", "client_id")
TEXT_LIKE = ("transcript", "sentence", "text")
FILLED = re.compile(rf'[^\s"{DELIMITERS}]')
WHOLE_NUMBER = re.compile(r"(\d+)[.,]00?")

Row = dict[str, str]


def list_table(table: Path, label: str | None = None, target: str | None = None) -> Listing:
    """Read a table of clips. `label` names the column of labels, if that is not 'label'."""
    label_column = _heading(label) if label else "label"
    required = ["path", label_column] if label else ["path"]
    required += [_heading(target)] if target else []
    header, rows = read_table(table, required, [*COLUMNS, label_column])
    entries: dict[str, tuple[int, Entry]] = {}
    repeated, folder = [], table.parent
    for line, row in rows:
        entry = _entry(table, folder, line, row, label_column)
        if target:
            entry = replace(entry, target=tidy(row[_heading(target)]))
        first_line, first = entries.setdefault(normpath(entry.path), (line, entry))
        if first_line != line:
            if _claims(first) != _claims(entry):
                raise InputError(
                    f"{table}, lines {first_line} and {line}: '{entry.clip_id}' is listed twice "
                    "with different values. Keep one row for each clip."
                )
            repeated.append(f"line {line}")
    warnings = _unread_columns(table, header, label_column)
    if repeated:
        warnings.append(f"Repeated rows of {table.name} were read once: {examples(repeated)}.")
    task = "transcribe" if "transcript" in header and label_column not in header else "classify"
    listed = [entry for _, entry in entries.values()]
    return Listing(str(table), "table", listed, task=task, warnings=warnings)


def _unread_columns(table: Path, header: list[str], label_column: str) -> list[str]:
    """Return warnings about columns that were probably meant to be read."""
    unread = [name for name in header if name and name not in (*COLUMNS, label_column)]
    for column in ("group", "split", "fold"):
        if column not in header and f"{column}s" in unread:
            raise InputError(f"{table}: rename the column '{column}s' to '{column}'.")
    warnings = []
    unlabelled = not {label_column, "transcript"} & set(header)
    if unlabelled and (texts := [name for name in unread if name.startswith(TEXT_LIKE)]):
        warnings.append(
            f"The column '{texts[0]}' of {table.name} was not read. To choose a layer for speech "
            "recognition, name it 'transcript'."
        )
    elif unlabelled and unread:
        warnings.append(
            f"{table.name} has no 'label' column. If the labels are in another column "
            f"({examples(unread, 6)}), name it with --label."
        )
    sources = [name for name in unread if name.startswith(("group", *GROUP_LIKE))]
    if sources and not {"group", "fold"} & set(header):
        warnings.append(
            f"The column '{sources[0]}' of {table.name} was not read. If clips that share it are "
            "in both train and test, scores are inflated. Name it 'group' to keep them together."
        )
    return warnings


def read_lines(table: Path) -> Iterator[str]:
    if table.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{table} is larger than the limit of {MAX_TABLE_BYTES / 1e6:g} MB.")
    try:
        with table.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(f"{table} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def read_text(table: Path) -> str:
    return "".join(read_lines(table))


def check_length(table: Path) -> None:
    """Refuse too many rows before any is parsed. A title and a header are no rows."""
    check_count(table, sum(1 for _ in filter(FILLED.search, read_lines(table))) - HEADER_WITHIN)


def read_table(
    table: Path, required: Sequence[str], optional: Sequence[str] = (), quoted: bool = True
) -> tuple[list[str], Iterator[tuple[int, Row]]]:
    """Return the lower-case header, and each row's line number and stripped cells."""
    check_length(table)
    lines = read_lines(table)
    top = list(islice(lines, HEADER_WITHIN))
    header_line, delimiter, header = _find_header(table, top, [*required, *optional])
    for name in required:
        if name not in header:
            raise InputError(f"{table} has no '{name}' column. {did_you_mean(name, header)}")
    for name in (*required, *optional):
        if header.count(name) > 1:
            raise InputError(f"{table} has two columns named '{name}'. Rename one.")
    return header, _rows(
        table, chain(top[header_line:], lines), header_line, delimiter, header, quoted
    )


@lru_cache(4096)  # rows then share one string for each class
def tidy(cell: str) -> str:
    """Drop the differences that no one can see: kinds of space, padding, composed accents."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())


def whole_number(cell: str) -> str:
    """Return 5 for the 5.0 that a data frame or a spreadsheet may have made of it."""
    return match[1] if (match := WHOLE_NUMBER.fullmatch(cell)) else cell


def _heading(cell: str) -> str:
    return tidy(cell).casefold()


def _find_header(table: Path, top: list[str], known: list[str]) -> tuple[int, str, list[str]]:
    """Of the lines that name the first known column, take the first that names the most."""
    found = []
    for number, line in enumerate(top, start=1):
        for delimiter in DELIMITERS:
            reader = csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
            header = [_heading(cell) for cell in next(reader, [])]
            if known[0] in header:
                found.append((number, delimiter, header))
    if found:
        return max(found, key=lambda candidate: len({*candidate[2]} & {*known}))
    first = next(filter(None, map(str.strip, top)), "")
    seen = f"Its first line is {first[:120]!r}." if first else "It is empty."
    raise InputError(f"{table} has no '{known[0]}' column. {seen}")


def _rows(
    table: Path,
    lines: Iterator[str],
    header_line: int,
    delimiter: str,
    header: list[str],
    quoted: bool,
) -> Iterator[tuple[int, Row]]:
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    width = max(i for i, name in enumerate(header, start=1) if name)
    line, empty = header_line + 1, True
    try:
        for raw in reader:
            # An open quote swallows the rows below it, delimiters and all.
            if any("\n" in cell and cell.count(delimiter) >= width - 1 for cell in raw):
                raise csv.Error("a quote is not closed on this line")
            cells = [cell.strip() for cell in raw]
            if any(cells[width:]):
                raise csv.Error(
                    f"{len(cells)} cells under {width} headings; put quotes around a cell that "
                    f"holds {delimiter!r}, or give the last column a heading"
                )
            # Tables that were joined end to end repeat their header.
            again = len(cells) == len(header) and all(map(eq, map(_heading, cells), header))
            if any(cells) and not again:
                empty = False
                yield line, dict(zip(header, cells + [""] * len(header), strict=False))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{table}, line {line}: {error}.") from error
    if empty:
        raise InputError(f"{table} has a header but no rows.")


def _entry(table: Path, folder: Path, line: int, row: Row, label_column: str) -> Entry:
    name = row["path"]
    if not name:
        raise InputError(f"{table}, line {line}: the path is empty. Fill it in, or delete the row.")
    if "\0" in name or "\n" in name:
        raise InputError(f"{table}, line {line}: {name!r} is not a path.")
    if "\\" in name and not lexists(folder / name):
        name = name.replace("\\", "/")
    label = tidy(row.get(label_column, ""))
    # A column that is the label cannot also keep its classes on one side of the split.
    group, split, fold = (
        tidy(row.get(column, "")) if column != label_column else ""
        for column in ("group", "split", "fold")
    )
    if split and split.lower() not in SPLIT_WORDS:
        raise InputError(
            f"{table}, line {line}: '{split}' is not a split. Use train, validation or test."
        )
    return Entry(
        clip_id=name,
        path=folder / name,
        label=label,
        transcript=row.get("transcript", ""),
        group=group,
        split=SPLIT_WORDS.get(split.lower(), ""),
        fold=fold,
    )


def _claims(entry: Entry) -> tuple[str, ...]:
    return entry.label, entry.transcript, entry.group, entry.split, entry.fold, entry.target

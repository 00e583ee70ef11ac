"""A table in any format, as a header and rows of text. A format is one function, and one line."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from atlas.corpora.formats.delimited import JSON, PARQUET, WORKBOOK, beginning, read_delimited
from atlas.corpora.formats.frames import read_json_lines, read_parquet
from atlas.corpora.formats.table import Row, Sought, Table, check_bytes
from atlas.corpora.formats.workbook import read_workbook

Reader = Callable[[Path, Sought], Table]

# By how a file begins, so its suffix does not matter. Any other is delimited text.
FORMATS: dict[bytes, Reader] = {
    WORKBOOK: read_workbook,
    PARQUET: read_parquet,
    JSON: read_json_lines,
}


def open_table(file: Path, sought: Sought) -> Table:
    check_bytes(file, file.stat().st_size)
    return _reader(file)(file, sought)


def is_delimited(file: Path) -> bool:
    return _reader(file) is read_delimited


def read_table(
    file: Path, required: Sequence[str], optional: Sequence[str] = (), quoted: bool = True
) -> tuple[list[str], Iterator[tuple[int, Row]]]:
    """Return the lower-case header, and each row's number and stripped cells."""
    names = [*required, *optional]
    table = open_table(file, Sought(names[:1], names, quoted))
    table.require(required)
    return table.header, table.rows(names)


def _reader(file: Path) -> Reader:
    head = beginning(file)
    return next((FORMATS[start] for start in FORMATS if re.match(start, head)), read_delimited)

"""The CSV files that we write, and reading them back. A user's text stays text in them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from atlas.errors import InputError
from atlas.files import StrPath, publish

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet runs such a cell as a formula, unless it is a plain number. It gets a leading
# apostrophe, and so does a cell that already looks guarded, so that reading can undo it.
# Semicolons, which join tags, begin a cell too where spreadsheets are set to decimal commas.
FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?\Z)[=+\-@\t\r]")
DIGITS = 6  # significant
PART_ROWS = 5000  # that are held at a time


def write_csv(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write each cell as `str` gives it."""
    import pandas as pd

    rest, part = iter(rows), [header]
    with publish(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        while part:
            cells = pd.DataFrame(part, dtype=object).map(guard)
            cells.to_csv(file, header=False, index=False, lineterminator="\r\n")
            part = list(islice(rest, PART_ROWS))  # type: ignore[arg-type]


def write_table(path: StrPath, table: "pd.DataFrame") -> None:
    """Write measurements: rounded, and empty where there is none."""
    write_csv(path, list(table), table.map(_text).to_numpy().tolist())


def read_parts(
    path: StrPath, columns: Sequence[str], optional: Mapping[str, str] | None = None
) -> Iterator["pd.DataFrame"]:
    """Yield these columns of what `write_csv` wrote, as text.

    optional: what stands for the cells of a column that the file may lack.
    """
    import pandas as pd

    try:
        with pd.read_csv(path, dtype=object, na_filter=False, chunksize=PART_ROWS) as parts:
            for part in (part.rename(columns=unguard) for part in parts):
                lacking = {
                    name: cell for name, cell in (optional or {}).items() if name not in part
                }
                cells = part.assign(**lacking)[[*columns]].to_numpy(object)
                # `DataFrame.map` would convert each column to Arrow's strings, at twice the cost.
                yield pd.DataFrame(np.frompyfunc(unguard, 1, 1)(cells), part.index, columns, object)
    except (LookupError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Delete it and run again.") from error


def read_csv(path: StrPath, columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(read_parts(path, columns))


def _text(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_text, value))
    if value is None or value != value:
        return ""
    if isinstance(value, float):  # with no exponent, and with 0 for rounding's leftovers
        plain = round(value, 12) + 0.0
        return np.format_float_positional(plain, DIGITS, fractional=False, trim="-")
    return str(value)


def guard(value: object) -> str:
    return ";".join(f"'{part}" if FORMULA.match(part) else part for part in str(value).split(";"))


def unguard(cell: str) -> str:
    if "'" not in cell:
        return cell
    return ";".join(p.removeprefix("'") if FORMULA.match(p) else p for p in cell.split(";"))

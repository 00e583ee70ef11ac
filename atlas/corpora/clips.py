"""The checked clip list, and its files."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter, itemgetter
from pathlib import Path
from sys import intern

from atlas.errors import InputError
from atlas.files import StrPath, publish

# A spreadsheet runs such a cell as a formula, unless it is a plain number. It gets a leading
# apostrophe, and so does a cell that already looks guarded, so that reading can undo it.
FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?\Z)[=+\-@\t\r]")


@dataclass(frozen=True, slots=True)
class Clip:
    clip_id: str
    path: str
    label: str
    transcript: str
    group: str
    split: str
    seconds: float  # that are read, after any crop
    sha256: str
    fold: str
    unit: int  # shared by clips that must stay together: one group, or identical audio
    target: str = ""


COLUMNS = [field.name for field in fields(Clip)]


def write_csv(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with publish(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guard, header))
        writer.writerows([_guard(str(cell)) for cell in row] for row in rows)


def read_csv(path: StrPath) -> list[dict[str, str]]:
    """Read what write_csv wrote."""
    with open(path, newline="", encoding="utf-8") as file:
        return [{_unguard(k): _unguard(x) for k, x in r.items()} for r in csv.DictReader(file)]


def write_clips(path: StrPath, clips: Iterable[Clip]) -> None:
    write_csv(path, COLUMNS, map(attrgetter(*COLUMNS), clips))


def read_clips(path: StrPath) -> list[Clip]:
    try:
        with Path(path).open(newline="", encoding="utf-8") as file:
            rows = csv.reader(file)
            places = {name: place for place, name in enumerate(next(rows, []))}
            cells = itemgetter(*(places[name] for name in COLUMNS))
            clips = [_clip(cells(row)) for row in rows if row]
        if not clips:
            raise ValueError("no clips")
        return clips
    except (LookupError, ValueError, csv.Error) as error:
        raise InputError(f"{path} is damaged ({error!r}). Delete it and run again.") from error


def _clip(cells: Sequence[str]) -> Clip:
    plain = (_unguard(cell) if cell[:1] == "'" else cell for cell in cells)
    clip_id, path, label, text, group, split, seconds, sha256, fold, unit, target = plain
    label, group, split = intern(label), intern(group), intern(split)  # rows share these
    return Clip(
        clip_id, path, label, text, group, split, float(seconds), sha256, fold, int(unit), target
    )


def _guard(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if FORMULA.match(cell) and cell.startswith("'") else cell

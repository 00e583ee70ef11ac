"""The checked clip list, and its files."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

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
        writer.writerow(header)
        writer.writerows([_guard(str(cell)) for cell in row] for row in rows)


def write_clips(path: StrPath, clips: Iterable[Clip]) -> None:
    write_csv(path, COLUMNS, ([getattr(clip, name) for name in COLUMNS] for clip in clips))


def read_clips(path: StrPath) -> list[Clip]:
    try:
        with Path(path).open(newline="", encoding="utf-8") as file:
            clips = [_clip(row) for row in csv.DictReader(file)]
        if not clips:
            raise ValueError("no clips")
        return clips
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise InputError(f"{path} is damaged ({error!r}). Delete it and run again.") from error


def _clip(row: dict[str, str]) -> Clip:
    text = {name: _unguard(row[name]) for name in COLUMNS}
    seconds, unit = float(text.pop("seconds")), int(text.pop("unit"))
    return Clip(**text, seconds=seconds, unit=unit)


def _guard(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if FORMULA.match(cell) and cell.startswith("'") else cell

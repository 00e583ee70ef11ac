"""Tables for people to read, and helpers for the rows of results."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol, TypeVar

MISSING = "\N{EN DASH}"
FLOPS = {"TFLOP": 1e12, "GFLOP": 1e9, "MFLOP": 1e6}


class Seeded(Protocol):
    @property
    def seed(self) -> int: ...


Row = TypeVar("Row")
Key = TypeVar("Key", bound=Hashable)
SeededRow = TypeVar("SeededRow", bound=Seeded)


@dataclass(frozen=True)
class Table:
    """Every cell is text."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def groups(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    """Keep the order in which the keys appear."""
    found: dict[Key, list[Row]] = {}
    for row in rows:
        found.setdefault(key(row), []).append(row)
    return found


def first_seed(rows: Sequence[SeededRow]) -> list[SeededRow]:
    return [row for row in rows if row.seed == rows[0].seed]


def mean(values: Iterable[float | None]) -> float | None:
    """A mean of only the values that exist would pass for one of them all."""
    every = list(values)
    known = [value for value in every if value is not None]
    return fmean(known) if known and len(known) == len(every) else None


def figure(value: object, form: str = "z.3f") -> str:
    """A score is always written in the default form: as a fraction, and never in percent."""
    if isinstance(value, float):
        return format(value, form)
    return MISSING if value is None else str(value)


def with_interval(value: object, low: object, high: object, *, form: str = "z.3f") -> str:
    ends = "" if low is None else f" ({figure(low, form)} to {figure(high, form)})"
    return figure(value, form) + ends


def flop_unit(count: float) -> str:
    return next((unit for unit, size in FLOPS.items() if count >= size), "MFLOP")


def operations(count: float) -> str:
    unit = flop_unit(count)
    return f"{_rounded(count / FLOPS[unit])} {unit}"


def seconds(time: float) -> str:
    return f"{_rounded(time)} s" if time >= 1 else f"{_rounded(1000 * time)} ms"


def _rounded(value: float) -> str:
    """Keep three digits, with no exponent."""
    return f"{float(f'{value:.3g}'):g}"


def sample_words(clips: int | None, test_clips: int | None) -> str:
    """Return what follows a figure that is not of all the test clips."""
    if clips is None or test_clips is None or clips >= test_clips:
        return ""
    return f" on a sample of {clips:,} of the {test_clips:,} test clips"

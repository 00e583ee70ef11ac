"""Working on a large corpus's vectors a block of rows at a time, so that a layer is never copied.

Each function takes a plain array too, and then works on all of it at once. Every row counts either
way, and the two ways differ only by rounding.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from sklearn.preprocessing import StandardScaler

LARGE = 10_000  # clips. A corpus with more is worked on in blocks.
FEW = 1000  # rows. Fewer of a large corpus's are simply copied.
BLOCK_VALUES = 2**19  # so that a block stays in the processor's cache
LANES = 8  # that share a sum's blocks, whatever the threads, so the order of addition is fixed

Change = Callable[[NDArray], NDArray]


@dataclass(frozen=True)
class Large:
    """Some rows of an array, and what is done to each block of them as it is read."""

    array: NDArray
    rows: NDArray[np.intp]
    changes: tuple[Change, ...] = ()
    pool: Executor | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.block(slice(1)).shape[1]

    def __getitem__(self, rows: NDArray) -> "Vectors":
        chosen = replace(self, rows=self.rows[rows])
        return chosen if len(chosen) >= FEW else chosen.block(slice(None))

    def block(self, part: slice) -> NDArray:
        rows = self.array.take(self.rows[part], axis=0)
        return reduce(lambda x, change: change(x), self.changes, rows)

    def parts(self) -> list[slice]:
        size = max(BLOCK_VALUES // self.array.shape[1], 1)
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def each(self, work: Callable[[Any], Any], items: list) -> Iterator:
        return self.pool.map(work, items) if self.pool else map(work, items)


Vectors = NDArray | Large


def in_blocks(vectors: Vectors, pool: Executor | None = None) -> Vectors:
    """Return a small corpus's vectors as they are. pool: shares the blocks among threads."""
    if isinstance(vectors, Large) or len(vectors) <= LARGE:
        return vectors
    return Large(vectors, np.arange(len(vectors)), pool=pool)


def rows_of(array: NDArray, rows: NDArray) -> Vectors:
    """Return `array[rows]`, where the array is small and its rows repeat."""
    return Large(array, rows) if len(rows) > LARGE else array[rows]


def block_of(x: Vectors, part: slice = slice(None)) -> NDArray:
    return x.block(part) if isinstance(x, Large) else x[part]


def mapped(change: Change, x: Vectors) -> Vectors:
    """change: treats each row alone."""
    return replace(x, changes=(*x.changes, change)) if isinstance(x, Large) else change(x)


def joined(work: Callable[..., NDArray], x: Vectors, *beside: Vectors) -> NDArray:
    """Return `work(x, *beside)`, which has an entry for each of their rows."""
    if not isinstance(x, Large):
        return work(x, *map(block_of, beside))
    found = x.each(lambda part: work(*(block_of(one, part) for one in (x, *beside))), x.parts())
    return np.concatenate(list(found))


def summed(work: Callable[..., Any], x: Vectors, *beside: Vectors) -> Any:
    """Return `work(x, *beside)`, which is a sum over their rows, or a tuple of such sums."""
    if not isinstance(x, Large):
        return work(x, *map(block_of, beside))

    def lane(parts: list[slice]) -> Any:
        return reduce(_add, (work(*(block_of(a, part) for a in (x, *beside))) for part in parts))

    parts = x.parts()
    return reduce(_add, x.each(lane, [parts[n::LANES] for n in range(min(LANES, len(parts)))]))


def _add(a: Any, b: Any) -> Any:
    return tuple(map(_add, a, b)) if isinstance(a, tuple) else np.add(a, b, dtype=np.float64)


def mean_row(x: Vectors) -> NDArray[np.float64]:
    return summed(lambda block: block.sum(axis=0, dtype=np.float64), x) / len(x)


def centred(x: Vectors) -> Vectors:
    mean = mean_row(x)
    return mapped(lambda block: block - mean, x)


def gram(x: Vectors) -> NDArray:
    """Return x' x."""
    return summed(lambda block: block.T @ block, x)


def standardised(
    vectors: Vectors, dtype: DTypeLike = np.float64
) -> tuple["StandardScaler", Vectors]:
    """Return the fitted scaler, and what it makes of the vectors. dtype: of blocks alone."""
    from sklearn.preprocessing import StandardScaler

    scaler, x = StandardScaler(), in_blocks(vectors)
    if not isinstance(x, Large):
        return scaler, scaler.fit_transform(x.astype(np.float64))
    mean = mean_row(x)
    squares = summed(lambda b: np.einsum("ij,ij->j", b, b), mapped(lambda b: b - mean, x))
    spread = np.sqrt(squares / len(x))
    scaler.fit(np.array([mean - spread, mean + spread]))  # two rows with that mean and variance
    shift, factor = scaler.mean_.astype(dtype), (1 / scaler.scale_).astype(dtype)

    def change(block: NDArray) -> NDArray:
        block = block - shift
        block *= factor
        return block

    return scaler, mapped(change, x)

"""Timing several sides on the same clips, so that a drift in speed falls on all alike."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Clip = TypeVar("Clip")


def spread_evenly(clips: Sequence[Clip], count: int) -> Sequence[Clip]:
    return clips[:: max(1, len(clips) // count)][:count]


def seconds_by_round(
    sides: Sequence[Callable[[Sequence[Clip]], object]], clips: Sequence[Clip], rounds: int
) -> np.ndarray:
    """Return (sides, rounds) seconds. A warm-up is not timed."""
    seconds = np.zeros((len(sides), rounds))
    for run in sides:
        run(clips[:8])
    for turn in range(rounds):
        for row, run in enumerate(sides):
            start = time.perf_counter()
            run(clips[turn::rounds])
            seconds[row, turn] = time.perf_counter() - start
    return seconds

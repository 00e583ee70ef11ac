"""Running the two halves of a batch side by side, each on half of a processor's threads.

Threads that share one operation wait for the slowest at its end, thousands of times in a batch.
A thread that decodes, or another user's program, then holds them all up. Halves wait only once.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from atlas.encoders.hardware import inference

LEAST_SECONDS = 10  # of a half. A smaller one would spend its time on reading the weights.
LARGEST_SHARE = 0.55  # of the batch, beyond which the other half's threads would idle too long

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_halves(
    run: Callable[[list[Item]], Sequence[Result]], batch: list[Item], seconds: Sequence[float]
) -> Sequence[Result]:
    """Return what `run(batch)` does. seconds: of each item. A batch with no even cut runs whole."""
    threads, before = torch.get_num_threads(), np.cumsum(seconds)
    larger = np.maximum(before, before[-1] - before)
    cut, most = int(larger.argmin()) + 1, larger.min()
    if threads % 2 or before[-1] - most < LEAST_SECONDS or most > LARGEST_SHARE * before[-1]:
        return run(batch)

    def half(items: list[Item]) -> Sequence[Result]:
        torch.get_num_threads()  # a new thread takes the process's count at its first use of torch
        torch.set_num_threads(threads // 2)
        with inference(torch.device("cpu")):
            return run(items)

    try:
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(half, [batch[:cut], batch[cut:]])
    finally:
        torch.set_num_threads(threads)  # the halves have also set the count of later threads
    return [*first, *second]

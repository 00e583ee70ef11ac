"""What a head reads of a clip: which layers, and which of their statistics over time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

# 'std' is the population standard deviation over the frames that the mean is taken over.
Statistic = Literal["mean", "std"]


@dataclass(frozen=True)
class Readout:
    layers: tuple[int, ...]  # ascending
    statistics: tuple[Statistic, ...] = ("mean",)  # the mean is always one

    @property
    def parts(self) -> list[tuple[int, Statistic]]:
        return [(layer, statistic) for layer in self.layers for statistic in self.statistics]

    @property
    def words(self) -> str:
        *others, last = map(str, self.layers)
        layers = f"layers {', '.join(others)} and {last}" if others else f"layer {last}"
        return f"the mean{' and standard deviation' * ('std' in self.statistics)} of {layers}"

    def join(self, read: Callable[[int, Statistic], NDArray]) -> NDArray:
        """Return each layer's statistics end to end, along the last axis."""
        return np.concatenate([read(*part) for part in self.parts], axis=-1)

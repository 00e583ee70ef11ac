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
    statistics: tuple[Statistic, ...] = ("mean",)

    def join(self, read: Callable[[int, Statistic], NDArray]) -> NDArray:
        """Return each layer's statistics end to end, along the last axis."""
        parts = [read(layer, statistic) for layer in self.layers for statistic in self.statistics]
        return np.concatenate(parts, axis=-1)

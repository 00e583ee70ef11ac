"""A head as plain arithmetic, for the tools that serve an export without this package."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from atlas.files import Json

Link = Literal["softmax", "sigmoid", "none"]


@dataclass(frozen=True)
class Linear:
    """It answers link((reading - mean) / scale @ weight.T + bias)."""

    mean: NDArray  # (inputs,)
    scale: NDArray  # (inputs,)
    weight: NDArray  # (answers, inputs)
    bias: NDArray  # (answers,)
    link: Link
    names: Sequence[str]  # of the answers
    own: Callable[[NDArray], NDArray]  # the head's own answers for rows of readings
    about: Json  # the graph's metadata
    # Defines a function of (wave, rate) that has the task's name, from `answers` and `about`.
    code: str

    @classmethod
    def of(
        cls, head: Any, link: Link, names: Sequence[str], own: Callable, about: Json, code: str
    ) -> Self:
        """head: has the four arrays."""
        arrays = head.mean, head.scale, np.atleast_2d(head.weight), head.bias
        return cls(*arrays, link, names, own, about, code)

    def answers(self, reading: NDArray) -> NDArray:
        """Return the head's own (answers,) for a vector, or (frames, answers) for frames."""
        return self.own(np.atleast_2d(reading)).reshape(*reading.shape[:-1], -1)

    @property
    def output(self) -> str:
        return "prediction" if self.link == "none" else "probabilities"

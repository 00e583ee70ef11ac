"""A fitted ridge regression as plain arrays, in safetensors and JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from atlas.export.linear import Linear
from atlas.export.manifest import PLAIN, Manifest
from atlas.files import Json
from atlas.tasks.head import CardLines, PooledHead

FORMULA = "(vector - mean) / scale @ weight + bias"
CODE = """\
probe = load_file(f"{{FOLDER}}/{stem}.safetensors")


def regress(wave, rate):
    standard = ({read}(wave, rate) - probe["mean"]) / probe["scale"]
    return float(standard @ probe["weight"] + probe["bias"][0])
"""
GRAPH_CODE = """\
def regress(wave, rate):
    return float(answers(wave, rate)[0])
"""


@dataclass(frozen=True)
class Line(PooledHead):
    mean: NDArray[np.float64]  # (width,)
    scale: NDArray[np.float64]  # (width,)
    weight: NDArray[np.float64]  # (width,)
    bias: NDArray[np.float64]  # (1,)
    penalty: NDArray[np.float64]  # (1,): the one that was chosen

    arrays = (*PooledHead.arrays, "penalty")
    columns = ("prediction",)

    @classmethod
    def from_pipeline(cls, pipeline: Any, names: Sequence[str]) -> Self:
        scaler, ridge = pipeline
        bias, penalty = np.array([[ridge.intercept_], [ridge.alpha_]])
        return cls(scaler.mean_, scaler.scale_, ridge.coef_, bias, penalty)

    @classmethod
    def load(cls, folder: Path, stem: str = PLAIN) -> Self:
        return cls(**load_file(folder / f"{stem}.safetensors"))

    def save(self, folder: Path, provenance: Json, stem: str = PLAIN) -> None:
        self._write(folder, stem, {"prediction": FORMULA, **provenance})

    def predict(self, vectors: Iterable[NDArray]) -> NDArray[np.float64]:
        return (np.stack([*vectors]) - self.mean) / self.scale @ self.weight + self.bias

    def cells(self, reading: NDArray) -> tuple[str]:
        (number,) = self.predict([reading])
        return (np.format_float_positional(number, 8, fractional=False, trim="-"),)

    def linear(self) -> Linear:
        return Linear.of(self, "none", ["prediction"], self.predict, {}, GRAPH_CODE)

    def card(self, export: Manifest) -> CardLines:
        scoring = ""
        if scores := export.scores:
            scoring = (
                f"The {export.head_name} is a standardiser and a ridge regression, whose penalty "
                f"of {self.penalty[0]:.3g} was chosen inside train. It was fitted on "
                f"{export.train_clips} train clips and scored on {scores.test_clips} test clips. "
                "An R² of 0 is no better than answering their mean. Intervals allow for the luck "
                f"of the held-out {scores.resampled}. Audio from another source can score lower, "
                "and an answer can lie outside the range of the labels."
            )
        return CardLines(
            "a ridge regression maps that to a number", scoring, {}, self.code(CODE, export)
        )

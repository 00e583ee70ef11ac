"""A fitted probe as plain arrays, in safetensors and JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import softmax

from atlas.analyses.calibration import temperature_of
from atlas.analyses.margins import class_rows
from atlas.export.linear import Linear
from atlas.export.manifest import PLAIN, Manifest
from atlas.files import Json
from atlas.results import Result
from atlas.tasks.head import CLASS_COLUMN, CardLines, PooledHead

FORMULA = "softmax((vector - mean) / scale @ weight.T + bias)"
CODE = """\
probe = load_file(f"{{FOLDER}}/{stem}.safetensors")
classes = json.loads(Path(FOLDER, "{stem}.json").read_bytes())["classes"]


def classify(wave, rate):
    standard = ({read}(wave, rate) - probe["mean"]) / probe["scale"]
    return classes[np.argmax(probe["weight"] @ standard + probe["bias"])]
"""
GRAPH_CODE = """\
def classify(wave, rate):
    return about["classes"][np.argmax(answers(wave, rate))]
"""


class ProbeFile(Result):
    """The file also has the formula, and how the probe was made."""

    classes: list[str]


@dataclass(frozen=True)
class Probe(PooledHead):
    classes: list[str]
    mean: NDArray[np.float64]  # (width,)
    scale: NDArray[np.float64]  # (width,)
    weight: NDArray[np.float64]  # (classes, width)
    bias: NDArray[np.float64]  # (classes,)

    columns = ("prediction", "probability")

    @classmethod
    def from_pipeline(cls, pipeline: Any, names: Sequence[str]) -> Self:
        scaler, model = pipeline
        weight, bias = (x / temperature_of(pipeline) for x in class_rows(model))
        classes = [names[number] for number in model.classes_]
        return cls(classes, scaler.mean_, scaler.scale_, weight, bias)

    @classmethod
    def load(cls, folder: Path, stem: str = PLAIN) -> Self:
        return cls(
            ProbeFile.read(folder / f"{stem}.json").classes,
            **load_file(folder / f"{stem}.safetensors"),
        )

    def save(self, folder: Path, provenance: Json, stem: str = PLAIN) -> None:
        self._write(folder, stem, {"classes": self.classes, "probabilities": FORMULA, **provenance})

    def predict_proba(self, vectors: Iterable[NDArray]) -> NDArray[np.float64]:
        standard = (np.stack([*vectors]) - self.mean) / self.scale
        return softmax(standard @ self.weight.T + self.bias, axis=1)

    def predict(self, vectors: Iterable[NDArray]) -> NDArray:
        return np.array(self.classes)[self.predict_proba(vectors).argmax(axis=1)]

    def chosen(self, scores: NDArray) -> NDArray[np.bool_]:
        """Return which of the (clips, classes) probabilities are its answers."""
        return np.arange(len(self.classes)) == scores.argmax(axis=1, keepdims=True)

    @property
    def header(self) -> tuple[str, ...]:
        return *self.columns, *(f"{CLASS_COLUMN}{name}" for name in self.classes)

    def cells(self, reading: NDArray) -> tuple[str, ...]:
        (odds,) = self.predict_proba([reading])
        return self.classes[odds.argmax()], *(f"{x:.6f}" for x in (odds.max(), *odds))

    def linear(self) -> Linear:
        about = {"classes": self.classes}
        return Linear.of(self, "softmax", self.classes, self.predict_proba, about, GRAPH_CODE)

    def outputs(self) -> Json:
        return {"classes": self.classes}

    def card(self, export: Manifest) -> CardLines:
        scoring = ""
        if scores := export.scores:
            scoring = (
                f"The {export.head_name} is a standardiser and a logistic regression with C = "
                f"{export.head_c:g}, fitted on {export.train_clips} train clips and scored on "
                f"{scores.test_clips} test clips. Intervals allow for the luck of the held-out "
                f"{scores.resampled}. Audio from another source can score lower, and a clip of "
                "none of these classes still gets one of them."
            )
        listed = {"Classes": ", ".join(f'"{name}"' for name in self.classes)}
        return CardLines(
            "a linear probe maps that to a class", scoring, listed, self.code(CODE, export)
        )

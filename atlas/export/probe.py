"""A fitted probe as plain arrays, in safetensors and JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from scipy.special import softmax

from atlas.analyses.margins import class_rows
from atlas.files import read_json, write_json

ARRAYS, DESCRIPTION = "probe.safetensors", "probe.json"
FORMULA = "softmax((vector - mean) / scale @ weight.T + bias)"


@dataclass(frozen=True)
class Probe:
    classes: list[str]
    mean: NDArray[np.float64]  # (width,)
    scale: NDArray[np.float64]  # (width,)
    weight: NDArray[np.float64]  # (classes, width)
    bias: NDArray[np.float64]  # (classes,)

    @classmethod
    def from_pipeline(cls, pipeline: Any, class_names: list[str]) -> Self:
        scaler, model = pipeline
        weight, bias = class_rows(model)
        classes = [class_names[number] for number in model.classes_]
        return cls(classes, scaler.mean_, scaler.scale_, weight, bias)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_json(folder / DESCRIPTION)["classes"], **load_file(folder / ARRAYS))

    def save(self, folder: Path, **provenance: object) -> None:
        names = ("mean", "scale", "weight", "bias")
        arrays = {name: np.ascontiguousarray(getattr(self, name)) for name in names}
        (folder / ARRAYS).write_bytes(save(arrays))
        content = {"classes": self.classes, "probabilities": FORMULA, **provenance}
        write_json(folder / DESCRIPTION, content)

    def probabilities(self, vectors: NDArray) -> NDArray[np.float64]:
        """Map (clips, width) to (clips, classes)."""
        return softmax((vectors - self.mean) / self.scale @ self.weight.T + self.bias, axis=1)

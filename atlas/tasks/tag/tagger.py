"""The fitted probes of all tags as plain arrays, in safetensors and JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import expit

from atlas.analyses.calibration import temperature_of
from atlas.events import NO_CLASS
from atlas.export.linear import Linear
from atlas.export.manifest import PLAIN, Manifest
from atlas.files import Json
from atlas.tasks.classify.probe import ProbeFile
from atlas.tasks.head import CardLines, PooledHead

FORMULA = "sigmoid((vector - mean) / scale @ weight.T + bias)"
CODE = """\
probe = load_file(f"{{FOLDER}}/{stem}.safetensors")
classes = json.loads(Path(FOLDER, "{stem}.json").read_bytes())["classes"]


def tag(wave, rate):
    standard = ({read}(wave, rate) - probe["mean"]) / probe["scale"]
    probabilities = np.exp(-np.logaddexp(0, -(probe["weight"] @ standard + probe["bias"])))
    return [classes[n] for n in np.flatnonzero(probabilities >= probe["threshold"])]
"""
GRAPH_CODE = """\
def tag(wave, rate):
    said = answers(wave, rate) >= about["thresholds"]
    return [about["classes"][n] for n in np.flatnonzero(said)]
"""


class TaggerFile(ProbeFile):
    untagged: int = 0


@dataclass(frozen=True)
class Tagger(PooledHead):
    classes: list[str]
    mean: NDArray[np.float64]  # (width,)
    scale: NDArray[np.float64]  # (width,)
    weight: NDArray[np.float64]  # (tags, width)
    bias: NDArray[np.float64]  # (tags,)
    threshold: NDArray[np.float64]  # (tags,): the least probability that gives a clip the tag
    untagged: int = 0  # train clips, from which it has learned what background is

    arrays = (*PooledHead.arrays, "threshold")
    columns = ("prediction", "probabilities")

    @classmethod
    def from_pipeline(cls, pipeline: Any, names: Sequence[str]) -> Self:
        from atlas.analyses.tagging import calibrated_thresholds  # it imports scikit-learn

        scaler, model = pipeline
        weight, bias = (x / temperature_of(pipeline) for x in (model.coef_, model.intercept_))
        fitted = weight, bias, calibrated_thresholds(pipeline), model.untagged_
        plain = [name.item() if isinstance(name, np.generic) else name for name in names]
        return cls(plain, scaler.mean_, scaler.scale_, *fitted)

    @classmethod
    def load(cls, folder: Path, stem: str = PLAIN) -> Self:
        file = TaggerFile.read(folder / f"{stem}.json")
        return cls(
            file.classes, untagged=file.untagged, **load_file(folder / f"{stem}.safetensors")
        )

    def save(self, folder: Path, provenance: Json, stem: str = PLAIN) -> None:
        content = {"classes": self.classes, "untagged": self.untagged, "probabilities": FORMULA}
        self._write(folder, stem, content | provenance)

    def predict_proba(self, vectors: Iterable[NDArray]) -> NDArray[np.float64]:
        standard = (np.stack([*vectors]) - self.mean) / self.scale
        return expit(standard @ self.weight.T + self.bias)

    def chosen(self, scores: NDArray) -> NDArray[np.bool_]:
        return scores >= self.threshold

    def predict(self, vectors: Iterable[NDArray]) -> list[list[str]]:
        said = self.chosen(self.predict_proba(vectors))
        return [[self.classes[n] for n in np.flatnonzero(row)] for row in said]

    def cells(self, reading: NDArray) -> tuple[str, str]:
        """The tags are written as `select` reads them, and every tag's probability as JSON."""
        (tags,), (odds,) = self.predict([reading]), self.predict_proba([reading]).round(6).tolist()
        named = dict(zip(self.classes, odds, strict=True))
        return ";".join(tags) or NO_CLASS, json.dumps(named, ensure_ascii=False)

    def linear(self) -> Linear:
        about = {"classes": self.classes, "thresholds": self.threshold.tolist()}
        return Linear.of(self, "sigmoid", self.classes, self.predict_proba, about, GRAPH_CODE)

    def outputs(self) -> Json:
        return {"classes": self.classes}

    def card(self, export: Manifest) -> CardLines:
        scoring = ""
        if scores := export.scores:
            scoring = (
                f"The {export.head_name} is a standardiser and, for each tag, a logistic "
                f"regression with C = {export.head_c:g}, fitted on {export.train_clips} train "
                f"clips and scored on {scores.test_clips} test clips. Mean AP is the mean average "
                "precision of the tags that those have, and does not depend on the thresholds, "
                "which were chosen without them. Intervals allow for the luck of the held-out "
                f"{scores.resampled}. Audio from another source can score lower."
            )
        pairs = zip(self.classes, self.threshold, strict=True)
        listed = {"Tags and thresholds": ", ".join(f'"{name}" {x:.3g}' for name, x in pairs)}
        return CardLines(
            "linear probes map that to any number of tags", scoring, listed, self.code(CODE, export)
        )

"""The head that finds events in frames, as plain arrays in safetensors and JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from scipy.special import expit

from atlas.analyses.runs import Joining, Piece, Run, stream_runs
from atlas.events import Event
from atlas.export.linear import Linear
from atlas.export.manifest import Manifest
from atlas.files import Json, write_json
from atlas.results import Result
from atlas.tasks.head import CardLines, Head

ARRAYS, DESCRIPTION = "detector.safetensors", "detector.json"
FORMULA = "sigmoid((frames - mean) / scale @ weight.T + bias)"


class DetectorFile(Result):
    """The file also has the formula, and how the head was made."""

    classes: list[str]
    joinings: list[Joining]
    first_seconds: float
    hop_seconds: float


@dataclass(frozen=True)
class Detector(Head):
    classes: list[str]
    joinings: list[Joining]  # of each class
    first_seconds: float  # the time of a recording's first frame
    hop_seconds: float  # from one frame to the next
    mean: NDArray[np.floating]  # (width,)
    scale: NDArray[np.floating]  # (width,)
    weight: NDArray[np.floating]  # (classes, width)
    bias: NDArray[np.floating]  # (classes,)

    method, columns = "detect", ("prediction", "events")

    @classmethod
    def load(cls, folder: Path) -> Self:
        file = DetectorFile.read(folder / DESCRIPTION)
        arrays = load_file(folder / ARRAYS)
        return cls(file.classes, file.joinings, file.first_seconds, file.hop_seconds, **arrays)

    def save(self, folder: Path, provenance: Json) -> None:
        content = asdict(self)
        names = ("mean", "scale", "weight", "bias")
        arrays = {name: np.ascontiguousarray(content.pop(name)) for name in names}
        (folder / ARRAYS).write_bytes(save(arrays))
        write_json(folder / DESCRIPTION, {**content, "scores": FORMULA, **provenance})

    def scores(self, frames: NDArray) -> NDArray[np.floating]:
        """Map (n, width) frames to (n, classes) scores from 0 to 1."""
        return expit((frames - self.mean) / self.scale @ self.weight.T + self.bias)

    def events(self, pieces: Iterable[Piece]) -> Iterator[Event]:
        """Yield one recording's events in the order of their ends, however it is cut into pieces.

        pieces: the times and the scores of all its frames, in order.
        """
        return map(self.event, stream_runs(pieces, self.joinings))

    def event(self, run: Run) -> Event:
        half = self.hop_seconds / 2
        start, end = round(max(0.0, run.first - half), 6), round(run.last + half, 6)
        return Event(start, end, self.classes[run.kind], run.score)

    def cells(self, reading: NDArray) -> tuple[str, str]:
        """Return the classes that are found in a clip, and the number of its events."""
        times = self.first_seconds + self.hop_seconds * np.arange(len(reading))
        found = [event.label for event in self.events([(times, self.scores(reading))])]
        return ";".join(sorted(set(found))), str(len(found))

    def linear(self) -> Linear:
        from atlas.tasks.detect.card import GRAPH_CODE

        about = {key: x for key, x in asdict(self).items() if not isinstance(x, np.ndarray)}
        return Linear.of(self, "sigmoid", self.classes, self.scores, about, GRAPH_CODE)

    def outputs(self) -> Json:
        return {"classes": self.classes}

    def card(self, export: Manifest) -> CardLines:
        from atlas.tasks.detect.card import card_lines

        return card_lines(self, export)

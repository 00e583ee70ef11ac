"""What a task's head must do, to be exported and to predict."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from atlas.export.linear import Linear
from atlas.export.manifest import PLAIN, TUNED, Manifest
from atlas.files import Json, write_json

CLASS_COLUMN = "probability:"  # comes before a class's name. No other column has a colon.


@dataclass(frozen=True)
class CardLines:
    """What a model card says of a head. Only `listed` may hold the user's text."""

    purpose: str  # as in 'a linear probe maps that to a class'
    scoring: str  # a paragraph below the scores, if there are any
    listed: dict[str, str]  # further sections, by title
    code: str  # defines a function of (wave, rate) that has the task's name, from `embed`
    imports: tuple[str, ...] = ()  # standard modules that the code needs, besides json
    # Names the command to use in place of that code.
    command: str = "For many files, `audio-atlas embed FOLDER AUDIO -o OUT.zarr` is faster."


class Head(ABC):
    """A clip's reading is its (width,) vector or, if the task reads frames, (frames, width).

    `CutEncoder` has the methods `predict`, `predict_proba` and `transcribe`. A head defines those
    that it can answer, each from an iterable of readings. To detect, a head of frames has `scores`
    and `events`, and a head of clips has `predict_proba` and `chosen`: see atlas/finding.py.
    """

    method: ClassVar[str] = "predict"  # the one that a model card shows
    table: ClassVar[str] = "predictions"  # the file that `embed` writes, with these columns
    columns: ClassVar[tuple[str, ...]]

    @classmethod
    def answering(cls, folder: Path, export: Manifest) -> Self:
        """Return the head that gives an export's answers."""
        return cls.load(folder)

    @classmethod
    def from_pipeline(cls, pipeline: Any, names: Sequence[str]) -> Self:
        """Keep what the task's learner fitted. names: of the classes, by number."""
        raise NotImplementedError

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...

    @abstractmethod
    def save(self, folder: Path, provenance: Json) -> None: ...

    @abstractmethod
    def cells(self, reading: NDArray) -> tuple[str, ...]:
        """Return a clip's cells in `header`."""

    @property
    def header(self) -> tuple[str, ...]:
        """Return `columns`, and then any that are named after its classes."""
        return self.columns

    @abstractmethod
    def card(self, export: Manifest) -> CardLines: ...

    def linear(self) -> Linear | None:
        """Return the head for ONNX and for transformers. Without it, they get only the vector."""
        return None

    def outputs(self) -> Json:
        """Return the keys of export.json that name what it can answer."""
        return {}


class PooledHead(Head):
    """Its reading is a clip's vector or, if it is tuned, what the export's `Readout` joins."""

    arrays: ClassVar[tuple[str, ...]] = ("mean", "scale", "weight", "bias")  # the fields to save

    @classmethod
    def answering(cls, folder: Path, export: Manifest) -> Self:
        return cls.load(folder, TUNED if export.tuned else PLAIN)

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, stem: str = PLAIN) -> Self: ...

    @abstractmethod
    def save(self, folder: Path, provenance: Json, stem: str = PLAIN) -> None: ...

    def _write(self, folder: Path, stem: str, content: Json) -> None:
        """Write its arrays, and `content` beside them."""
        arrays = {name: np.ascontiguousarray(getattr(self, name)) for name in self.arrays}
        (folder / f"{stem}.safetensors").write_bytes(save(arrays))
        write_json(folder / f"{stem}.json", content)

    @staticmethod
    def code(template: str, export: Manifest) -> str:
        """Fill in the card's code with the head's files, and the function that gives a reading."""
        stem, read = (TUNED, "read") if export.tuned else (PLAIN, "embed")
        return template.format(stem=stem, read=read)

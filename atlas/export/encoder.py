"""Running an export on the tuned path."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from atlas.advice import advising
from atlas.encoders.adapters import adapter_hash, locate_adapter
from atlas.encoders.checkpoints import Checkpoint
from atlas.encoders.hardware import pick_device
from atlas.encoders.steering import Edit
from atlas.errors import InputError, did_you_mean
from atlas.events import Event
from atlas.export import edits
from atlas.export.manifest import ADAPTER, CHECKPOINT, Manifest, read_manifest
from atlas.files import Json, StrPath, absolute
from atlas.predictor import Predictor
from atlas.tasks import TASKS

PRECISIONS = ("float32", "mixed")
NO_PROBE = "without labels, so it cannot predict"


class CutEncoder:
    """An export, checked against its hashes, that embeds audio and gives its head's answers.

    adapter: needed if the export was made with one, as 'FILE.py:Class' or 'package.module:Class'.
    trust_remote_code: needed if the model has code of its own, which then runs.
    sample_rate: of audio that is given as arrays.
    columns: the headings of a table's path, start, end and duration, as in {"path": "file"}.
    precision: 'mixed' or 'float32'. The default is the arithmetic of the run that was exported,
        or float32 if the export has an ONNX graph.
    device: 'auto', 'cpu', 'cuda' or 'cuda:N'.

    It has `layer`, `classes` (empty without a probe), `characters` (empty without a head),
    `manifest` (the content of export.json) and `settings` (those that it runs with).
    """

    _columns: Mapping[str, str] | None = None  # for one that was pickled without them

    def __init__(
        self,
        folder: StrPath,
        *,
        adapter: str | None = None,
        trust_remote_code: bool = False,
        sample_rate: int | None = None,
        columns: Mapping[str, str] | None = None,
        precision: str | None = None,
        device: str = "auto",
    ) -> None:
        self._folder, self._sample_rate = Path(absolute(folder)), sample_rate
        self._columns = columns
        with advising("python"):
            export, self._predictor, found = open_export(
                self._folder, adapter, precision, device, trust_remote_code is True
            )
        self.manifest: Json = export.as_dict()
        self.layer, self.classes, self.characters = export.layer, export.classes, export.characters
        for warning in found:
            warnings.warn(warning, stacklevel=2)

    @property
    def settings(self) -> Json:
        return self._predictor.settings.as_dict()

    @advising("python")
    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return (clips, width) vectors.

        X: a folder, a table, an audio file, a data frame, a dataset or a list of clips.
        """
        return self._predictor.transform(
            self._predictor.sources(X, self._sample_rate, self._columns)
        )

    def transcribe(self, X: Any) -> list[str]:
        """Return each clip's text, in lower case and without punctuation."""
        return self._answer("transcribe", X, "without transcripts, so it has no head")

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return (clips, classes or tags) probabilities, in the order of `classes`."""
        return self._answer("predict_proba", X, NO_PROBE)

    def predict(self, X: Any) -> Any:
        """Return an array of class names or of numbers, or else a list of tags for each clip."""
        return self._answer("predict", X, NO_PROBE)

    @advising("python")
    def detect(
        self, X: Any, *, window: float | None = None, background: Sequence[str] | None = None
    ) -> list[list[Event]]:
        """Return each recording's events, with `start`, `end`, `label` and `score`.

        window and background: for a model of clips, as the options of `audio-atlas detect`.
        """
        sources = self._predictor.sources(X, self._sample_rate, self._columns)
        return self._predictor.detect(sources, window, background)

    @advising("python")
    def steered(
        self,
        towards: str | int | ArrayLike,
        strength: float = 1.0,
        *,
        layer: int | None = None,
        results: StrPath | None = None,
        away_from: str | None = None,
        sae: StrPath | None = None,
        seed: int | None = None,
    ) -> Self:
        """Return a copy that adds a vector, times `strength`, to every frame of a layer.

        towards: the vector itself. Or a class, with the `results` folder that was exported: its
            mean on train, less that of the class `away_from`, or else of all the others. Or a
            feature's number, with the folder of an `sae` and perhaps its `seed`.
        layer: the default is the SAE's, or else the exported one.
        """
        given = layer, results, away_from, sae, seed
        return self._with(edits.steering(Manifest(**self.manifest), towards, strength, *given))

    @advising("python")
    def ablated(
        self, features: int | Sequence[int], *, sae: StrPath, seed: int | None = None
    ) -> Self:
        """Return a copy that subtracts what these features of a saved SAE add to its layer.

        sae: the folder of an SAE of clips or of frames. seed: one of several there.
        """
        return self._with(edits.ablation(Manifest(**self.manifest), features, sae, seed))

    def _with(self, edit: Edit) -> Self:
        other = copy(self)
        other._predictor = self._predictor.with_edit(edit)
        return other

    @advising("python")
    def _answer(self, method: str, X: Any, lacking: str) -> Any:
        if not self._predictor.can(method):
            if self._predictor.can("predict") and method == "predict_proba":
                lacking = f"to {self._predictor.task.name}, which gives no probabilities"
            elif self._predictor.can("events"):
                lacking = "to find events. Call detect"
            raise InputError(f"{self._folder} was made {lacking}.")
        return self._predictor.answer(
            method, self._predictor.sources(X, self._sample_rate, self._columns)
        )


def open_export(
    folder: Path, adapter: str | None, precision: str | None, device: str, trusted: bool = False
) -> tuple[Manifest, Predictor, list[str]]:
    """Return an export's manifest, what runs it, and any warnings."""
    if precision is not None and precision not in PRECISIONS:
        hint = did_you_mean(str(precision), PRECISIONS)
        raise InputError(f"'{precision}' is not a precision. {hint}")
    export, found = read_manifest(folder)
    checkpoint = permitted(folder, export.checkpoint, adapter, trusted)
    if export.onnx:  # one export gives one answer, whatever runs it
        precision = precision or "float32"
    predictor = predictor_of(folder, export, checkpoint, precision, device)
    return export, predictor, [*found, *predictor.warnings("exported run")]


def predictor_of(
    folder: Path, export: Manifest, checkpoint: Checkpoint, precision: str | None, device: str
) -> Predictor:
    task = TASKS[export.task]
    return Predictor(
        checkpoint,
        export.layer,
        export.settings,
        task,
        task.head_type().answering(folder, export) if task.has_head(export) else None,
        pick_device(device),
        precision,
        folder / CHECKPOINT if export.inner else folder,
        fitted_seconds=export.fitted_seconds,
        earlier=export.agreement,
        readout=export.tuned.readout if export.tuned else None,
    )


def permitted(folder: Path, made: Checkpoint, adapter: str | None, trusted: bool) -> Checkpoint:
    """A folder may come from anyone, so the only code that runs is what the caller allows."""
    if made.own_code and not trusted:
        raise InputError(
            f"{folder} has code of its own, which can do anything that you can. If you have read "
            "its .py files and trust them, allow it with --trust-remote-code."
        )
    if (named := made.adapter) and not adapter:
        shipped = named.startswith(f"{ADAPTER}:")
        raise InputError(
            f"{folder} needs an adapter, which is code, and runs only if you name it. If you "
            f"trust it, pass --adapter {folder / named if shipped else named} (adapter= in Python)."
        )
    if adapter and not named:
        raise InputError(f"{folder} was made without an adapter. Leave it out.")
    if adapter and adapter_hash(adapter := locate_adapter(adapter)) != made.adapter_sha256:
        raise InputError(
            f"{folder} was made with the adapter {named}, and the code or the class of {adapter} "
            "differs. Name that very adapter, or select and export again."
        )
    return replace(made, adapter=adapter)

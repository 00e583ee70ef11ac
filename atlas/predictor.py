"""An encoder cut at a layer, and a head. `embed`, `detect` and the Python API run this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
import torch
from numpy.typing import NDArray

from atlas.advice import reworded
from atlas.analyses.readout import Readout
from atlas.audio import Stream
from atlas.checks import gravest_first
from atlas.checks.encoders import agreement_warnings
from atlas.checks.lengths import unseen_lengths
from atlas.checks.sliding import only_spans_searched
from atlas.checks.sound import Heard, new_audio_warnings
from atlas.corpora.listing import Roles
from atlas.encoders.agreement import Agreement
from atlas.encoders.base import Encoder
from atlas.encoders.checked import Beginning, Loader
from atlas.encoders.checkpoints import Checkpoint
from atlas.encoders.extraction import Source, extract
from atlas.encoders.frames import extract_frames
from atlas.encoders.hardware import pick_dtype
from atlas.encoders.statistics import extract_statistics, reading_of
from atlas.encoders.steering import Edit, edited, edited_layers
from atlas.errors import InputError
from atlas.events import Event
from atlas.files import fingerprint
from atlas.finding import Finder, FrameFinder, WindowFinder, placed
from atlas.inputs import Sources
from atlas.recall import recall
from atlas.results import Interval, Settings
from atlas.stages.shared.extractor import identity_of
from atlas.tasks.head import Head
from atlas.tasks.task import Task


@dataclass
class Predictor:
    checkpoint: Checkpoint
    layer: int
    fitted: Settings  # of the vectors that chose the layer and fitted the head
    task: Task
    head: Head | None
    device: torch.device
    precision: str | None = None  # the default is the arithmetic of `fitted`
    folder: Path | None = None  # a cut or a copy of the checkpoint, to load in its place
    batch_seconds: float | None = None
    fitted_seconds: Interval | None = None  # the usual lengths of the head's train clips
    earlier: Agreement | None = None  # it spares the check, if it is of this machine
    agreement: Agreement | None = None  # once it has been checked
    edits: tuple[Edit, ...] = ()  # made on the way to `layer`
    unedited: "Predictor | None" = None  # it checks and loads the encoder for its edited copies
    readout: Readout | None = None  # what a tuned head reads. `layer` is one of its layers.
    cache: Path | None = None  # of vectors, which is only read

    @cached_property
    def dtype(self) -> torch.dtype:
        """A mixed run on hardware without bfloat16 was a float32 run, and its head is of those."""
        fitted = "float32" if self.fitted.dtype == "float32" else "mixed"
        return pick_dtype(self.precision or fitted, self.device)

    @property
    def settings(self) -> Settings:
        """Return those that it runs with."""
        return Settings(
            precision=self.precision or self.fitted.precision,
            dtype=self.agreement.dtype if self.agreement else self._loader.dtype,
            max_seconds=self.fitted.max_seconds,
            seed=self.fitted.seed,
            **self.fitted.options.stored(),
        )

    @property
    def sample_rate(self) -> int:
        return self._encoder.sample_rate

    @property
    def encoder(self) -> Encoder:
        return self._encoder

    def check(self, clips: Iterable[Beginning]) -> Sequence[str]:
        """Compare the encoder with plain transformers, the first time. Return any warnings."""
        if self.unedited:
            found, self.agreement = self.unedited.check(clips), self.unedited.agreement
            return found
        if self.agreement:
            return []
        if (known := self.earlier) and known.trials and known.key == fingerprint(self._loader.key):
            self.agreement = known
            return []
        self.agreement = self._loader.check(clips)
        return agreement_warnings(self.agreement)

    def with_edit(self, edit: Edit) -> "Predictor":
        """Return a copy with one more edit, which shares the loaded weights."""
        return replace(self, edits=(*self.edits, edit), unedited=self.unedited or self)

    def warnings(self, run: str) -> Iterator[str]:
        """run: what to call the one that fitted it."""
        if (dtype := self.settings.dtype) != self.fitted.dtype:
            yield (
                f"The {run} used {self.fitted.dtype}, and this one uses {dtype}. Their vectors "
                "differ slightly."
            )

    def clip_warnings(self, heard: Heard) -> Sequence[str]:
        """A head of frames reads a short clip as it does any other."""
        found = new_audio_warnings(heard, self.sample_rate)
        if self.fitted_seconds:
            lengths = [(name, facts.seconds) for name, facts in heard.items()]
            found += unseen_lengths(lengths, self.fitted_seconds, self.task.reads_frames)
        return gravest_first(found)

    def sources(self, X: Any, sample_rate: int | None, columns: Roles | None = None) -> Sources:
        sources = Sources(X, sample_rate, self.fitted.max_seconds, columns)
        for text in [*sources.warnings, *self.check(sources.beginnings())]:
            warn(reworded(text, "python"), stacklevel=4)
        return sources

    def transform(self, sources: Sources) -> NDArray[np.float32]:
        vectors = np.stack(sources.in_rows([*self._vectors(sources)]))
        self._warn(sources)
        return vectors

    def run(self, sources: Iterable[Source]) -> Iterator[tuple[NDArray[np.float32], NDArray]]:
        """Yield each clip's vector, and what the head reads of it."""
        if self.head and self.task.reads_frames:
            if self.edits:
                return self._edited(sources, with_frames=True)
            found = extract_frames(self._encoder, sources, [self.layer], self.batch_seconds)
            return ((layers[-1], frames[self.layer]) for frames, layers in found)
        if readout := self.readout:
            how = readout, self.batch_seconds, partial(edited_layers, self.edits)
            clips = extract_statistics(self._encoder, sources, *how)
            return ((clip[self.layer, "mean"], reading_of(readout, clip)) for clip in clips)
        return ((vector, vector) for vector in self._vectors(sources))

    def can(self, method: str) -> bool:
        return hasattr(self.head, method)

    def answer(self, method: str, sources: Sources) -> Any:
        """method: one of the head's, such as 'predict'."""
        answers = getattr(self.head, method)(reading for _, reading in self.run(sources))
        self._warn(sources)
        return sources.in_rows(answers)

    def finder(
        self, window: float | None = None, background: Sequence[str] | None = None
    ) -> Finder:
        """window and background: of a head of whole clips, in place of its length and our guess."""
        if self.edits:
            raise InputError("A steered or ablated model cannot detect. Call transform instead.")
        if self.can("events"):
            if window is not None or background is not None:
                raise InputError(
                    "This model finds events in frames, so --window and --background have no use. "
                    "Leave them out."
                )
            return FrameFinder(lambda: self._encoder, self.layer, self.head)
        if not self.can("chosen"):
            made = f"for the task '{self.task.name}'" if self.head else "without labels"
            raise InputError(
                f"This model was made {made}, so it has no classes to find. Detecting needs one "
                "that was fitted on annotated recordings, or on clips with classes or tags."
            )
        named = [background] if isinstance(background, str) else background
        lengths = self.fitted_seconds, self.fitted.max_seconds, window
        return WindowFinder(
            lambda: self._encoder, self.layer, self.head, *lengths, named, self.readout
        )

    def detect(
        self, sources: Sources, window: float | None = None, background: Sequence[str] | None = None
    ) -> list[list[Event]]:
        """Return each recording's events, by their starts. All of it is read, whatever the crop."""
        finder, found, heard = self.finder(window, background), [], {}
        for name, audio, start in sources.uncut():
            stream = Stream(audio, self.sample_rate)
            events, heard[name] = finder.gather(finder.pieces(name, stream)), stream.facts()
            rows = placed(events, start, heard[name].seconds).tolist()
            found.append([Event(a, b, finder.classes[kind], score) for a, b, kind, score in rows])
        doubts = [*finder.warnings(), *only_spans_searched(sources.spans)]
        for text in gravest_first([*doubts, *self.recording_warnings(heard)]):
            warn(reworded(text, "python"), stacklevel=4)
        return sources.in_rows(found)

    def recording_warnings(self, heard: Heard) -> Sequence[str]:
        """A recording is read in windows, so it cannot be too long."""
        found = new_audio_warnings(heard, self.sample_rate)
        if self.fitted_seconds and not self.task.reads_frames:
            longest = self.fitted_seconds[1]
            lengths = [(name, min(facts.seconds, longest)) for name, facts in heard.items()]
            found += unseen_lengths(lengths, self.fitted_seconds)
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights cannot be copied, so a copy loads anew, perhaps on another machine."""
        state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return state | {"earlier": self.agreement or self.earlier, "agreement": None}

    def _warn(self, sources: Sources) -> None:
        for text in self.clip_warnings(sources.heard):
            warn(str(text), stacklevel=5)  # past the public method and its `advising`

    def _vectors(self, sources: Iterable[Source]) -> Iterator[NDArray[np.float32]]:
        if self.edits:
            return (vector for vector, _ in self._edited(sources, with_frames=False))
        if self.cache and self.agreement and isinstance(sources, Sources):
            how = self.agreement, self.fitted.options, self.fitted.max_seconds
            identity = identity_of(self.checkpoint, self.device.type, *how)
            if (known := recall(self.cache, identity, sources, self.layer)) is not None:
                return iter(known)
        clips = extract(
            self._encoder, sources, batch_seconds=self.batch_seconds, last_layer=self.layer
        )
        return (layers[-1] for layers in clips)

    def _edited(
        self, sources: Iterable[Source], with_frames: bool
    ) -> Iterator[tuple[NDArray[np.float32], NDArray]]:
        how = self.edits, self.layer, with_frames, self.batch_seconds
        return edited(self._encoder, sources, *how)

    @cached_property
    def _loader(self) -> Loader:
        if self.unedited:
            return self.unedited._loader
        how = (
            self.fitted.options,
            self.folder,
            self.readout.layers[-1] if self.readout else self.layer,
        )
        return Loader(self.checkpoint, self.device, self.dtype, *how)

    @cached_property
    def _encoder(self) -> Encoder:
        for text in self.check([]):  # for a caller that has brought no clips
            warn(str(text), stacklevel=2)
        assert self.agreement
        return self._loader.load(self.agreement.way)

"""Finding events in a recording of any length, with a head of frames or a head of whole clips."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.readout import Readout
from atlas.analyses.runs import Piece
from atlas.audio import Wave
from atlas.checks import Caveat
from atlas.checks import sliding as checks
from atlas.encoders.base import Encoder
from atlas.encoders.extraction import BATCH_SECONDS, work_seconds
from atlas.encoders.statistics import extract_statistics, reading_of
from atlas.encoders.timeline import as_source, stream_frames
from atlas.errors import InputError, did_you_mean
from atlas.events import NO_CLASS, Event
from atlas.limits import MAX_SECONDS, MIN_SECONDS

# Events as an array, of which a recording may have very many. `kind` is the number of a class.
EVENT = np.dtype([("start", "<f8"), ("end", "<f8"), ("kind", "<i8"), ("score", "<f8")])
DECIMALS = 6
GUESSED_WINDOW = 5.0  # seconds
SLOW_PADDING = 5  # times a window's length
BACKGROUND = frozenset(
    {NO_CLASS, "background", "backgroundnoise", "bg", "noise", "ambient", "silence", "nothing"}
    | {"noevent", "nocall", "negative", "absent", "other"}
)


@dataclass(frozen=True)
class Finder(ABC):
    """Scoring is the costly step. So its pieces may be stored, and joined into events later."""

    load: Callable[[], Encoder]  # a wrong option need not wait for it
    layer: int
    head: Any

    @property
    def encoder(self) -> Encoder:
        return self.load()

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in self.head.classes]

    @abstractmethod
    def pieces(self, name: str, blocks: Iterable[Wave], skip: int = 0) -> Iterator[Piece]:
        """Yield a recording's scores. No piece depends on how many before it were skipped."""

    @abstractmethod
    def events(self, pieces: Iterable[Piece]) -> Iterator[Event]:
        """The last may end after the recording does."""

    def gather(self, pieces: Iterable[Sequence[NDArray]]) -> NDArray:
        """Return the events as an array of EVENT, which has yet to be `placed`."""
        kinds = {name: kind for kind, name in enumerate(self.classes)}
        events = self.events((times, scores) for times, scores in pieces)
        return np.fromiter(((e.start, e.end, kinds[e.label], e.score) for e in events), EVENT)

    def settings(self) -> dict[str, Any]:
        """Return what decides the events, besides the model and the audio."""
        return {}

    def warnings(self) -> list[Caveat]:
        return []

    def notes(self) -> list[str]:
        return []


class FrameFinder(Finder):
    def pieces(self, name: str, blocks: Iterable[Wave], skip: int = 0) -> Iterator[Piece]:
        for stretch in stream_frames(self.encoder, name, blocks, [self.layer], skip=skip):
            yield stretch.times, self.head.scores(stretch.layers[self.layer])

    def events(self, pieces: Iterable[Piece]) -> Iterator[Event]:
        return self.head.events(pieces)


@dataclass(frozen=True)
class WindowFinder(Finder):
    """Windows overlap by half. Each speaks for the time that is nearer its centre than another's.

    A piece has the windows' centres, and NaN for each class that the head does not choose.
    """

    fitted_seconds: Sequence[float] | None
    crop: float | None
    window: float | None = None  # in seconds, if the user gave it
    named: Sequence[str] | None = None  # the classes of background, if the user gave them
    readout: Readout | None = None  # of a tuned head

    def __post_init__(self) -> None:
        window = self.window
        if window is not None and not (
            isinstance(window, Real) and MIN_SECONDS <= window <= MAX_SECONDS
        ):
            raise InputError(f"--window must be from {MIN_SECONDS:g} to {MAX_SECONDS} seconds.")
        for name in self.named or ():
            if name and name not in self.classes:
                raise InputError(
                    f"The model has no class '{name}' to take for background. "
                    + did_you_mean(name, self.classes)
                )

    @property
    def seconds(self) -> float:
        if self.window is None and self.fitted_seconds:
            return math.sqrt(math.prod(self.fitted_seconds))
        return float(self.window or self.crop or GUESSED_WINDOW)

    @property
    def background(self) -> list[str]:
        if self.named is not None:
            return [name for name in self.classes if name in self.named]
        return [name for name in self.classes if re.sub(r"[\W_]", "", name.lower()) in BACKGROUND]

    def settings(self) -> dict[str, Any]:
        return {"window_seconds": self.seconds, "background": self.background}

    def warnings(self) -> list[Caveat]:
        found = checks.background_left_out(self.background)
        untagged: int = getattr(self.head, "untagged", 0)  # train clips, if it is a tagger
        if not (self.background or self.named or untagged):
            found += checks.no_background_class(self.classes)
        if self.fitted_seconds:
            found += checks.window_unlike_train(self.seconds, self.fitted_seconds)
        elif self.window is None:
            found += checks.window_guessed(self.seconds)
        return found

    def notes(self) -> list[str]:
        seconds, cost = self.seconds, work_seconds(self.encoder, self.seconds)
        text = f"A window of {seconds:.3g} s slides along the audio, by {seconds / 2:.3g} s."
        if self.encoder.padded and cost > SLOW_PADDING * seconds:
            text += f" That is slow, since this export pads each window to {cost:g} s."
        return [text]

    def pieces(self, name: str, blocks: Iterable[Wave], skip: int = 0) -> Iterator[Piece]:
        encoder, rate = self.encoder, self.encoder.sample_rate
        size = max(round(self.seconds * rate), round(MIN_SECONDS * rate))
        count = max(1, int(BATCH_SECONDS[encoder.device.type] / work_seconds(encoder, size / rate)))
        windows = islice(_slid(blocks, size), skip * count, None)
        readout = self.readout or Readout((self.layer,))
        while batch := list(islice(windows, count)):
            sources = [as_source(name, wave, rate) for _, wave in batch]
            found = extract_statistics(encoder, sources, readout)
            scores = self.head.predict_proba([reading_of(readout, one) for one in found])
            centres = np.array([start + len(wave) / 2 for start, wave in batch]) / rate
            yield centres, np.where(self.head.chosen(scores), scores, np.nan)

    def events(self, pieces: Iterable[Piece]) -> Iterator[Event]:
        classes = self.classes
        wanted = ~np.isin(classes, self.background)
        running: dict[int, tuple[float, float, int]] = {}  # its start, sum of scores and windows
        before = None

        def ended(kind: int, end: float) -> Event:
            start, total, count = running.pop(kind)
            return Event(start, end, classes[kind], total / count)

        for centres, scores in pieces:
            for centre, row in zip(centres.tolist(), scores, strict=True):
                edge, before = 0.0 if before is None else (before + centre) / 2, centre
                chosen = np.flatnonzero(wanted & ~np.isnan(row)).tolist()
                yield from [ended(kind, edge) for kind in list(running) if kind not in chosen]
                for kind in chosen:
                    start, total, count = running.get(kind, (edge, 0.0, 0))
                    running[kind] = start, total + float(row[kind]), count + 1
        yield from [ended(kind, math.inf) for kind in list(running)]


def _slid(blocks: Iterable[Wave], size: int) -> Iterator[tuple[int, Wave]]:
    """Yield each window's first sample and its samples. The last one ends with the audio."""
    step, start, held = size // 2, 0, np.zeros(0, np.float32)
    ahead = 0  # from the start of what is held, which is the window before, to the next window
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= ahead + size:
            start, held, ahead = start + ahead, held[ahead:], step
            yield start, held[:size]
    if not ahead or len(held) > size:
        yield start + max(0, len(held) - size), held[-size:]


def placed(events: NDArray, start: float, seconds: float) -> NDArray:
    """Sort the events of audio that lies `start` seconds into its file, and end them with it."""
    for field in ("start", "end"):
        events[field] = (start + events[field].clip(max=seconds)).round(DECIMALS)
    events["score"] = events["score"].round(DECIMALS)
    return np.sort(events[events["start"] < events["end"]], order=["start", "end", "kind"])

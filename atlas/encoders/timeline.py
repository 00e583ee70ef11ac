"""The frames of a recording of any length, with their times, in constant memory."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.readout import Readout
from atlas.audio import Wave
from atlas.encoders.base import Encoder
from atlas.encoders.extraction import Source, Vectors
from atlas.encoders.frames import Layers, extract_frames
from atlas.encoders.statistics import extract_statistics
from atlas.limits import MIN_SECONDS

MARGIN = 1 / 15  # of a window, at each end. Those frames lack context, and a neighbour gives them.

Wanted = Callable[[float, float], bool]


@dataclass(frozen=True)
class Clock:
    """Where a window's frames lie, in samples."""

    first: float  # the centre of frame 0
    hop: float
    rate: int

    @classmethod
    def of(cls, encoder: Encoder) -> "Clock":
        """Frame n is the one that appears as the audio grows to its end."""
        lengths, count = range(encoder.window_samples + 1), encoder.frame_count
        frames = count(encoder.window_samples)
        known = max(1, frames // 2)  # not the first, which a model may fill a short window for
        middle, last = (bisect_left(lengths, n, key=count) for n in (known, frames))
        hop = (last - middle) / (frames - known) if frames > 1 else encoder.window_samples
        return cls(max(0, round(middle - (known - 1) * hop)) // 2, hop, encoder.sample_rate)

    @property
    def hop_seconds(self) -> float:
        return self.hop / self.rate

    def centres(self, frames: int) -> NDArray[np.float64]:
        return self.first + self.hop * np.arange(frames, dtype=np.float64)


@dataclass(frozen=True)
class Stretch:
    """The frames that one window adds."""

    times: NDArray[np.float64]  # (frames,) of their centres, in seconds from the audio's start
    layers: Layers
    vectors: Vectors | None = None  # the audio's own, if this window is all of it
    recording: int = 0  # its place among the recordings


def stream_frames(
    encoder: Encoder,
    name: str,
    blocks: Iterable[Wave],
    layers: Collection[int],
    batch_seconds: float | None = None,
    skip: int = 0,
    wanted: Wanted = lambda start, end: True,
) -> Iterator[Stretch]:
    """Yield each frame once, in order, from windows that overlap. Short audio is one window.

    blocks: mono samples at the encoder's rate. skip: how many stretches to pass over unencoded.
    By default each window runs alone, so that not even its rounding depends on `skip`.
    wanted: whether to encode the window between two times, in seconds.
    """
    budget = batch_seconds or encoder.window_samples / encoder.sample_rate
    return stream_recordings(encoder, [(name, blocks)], layers, budget, skip, wanted)


def stream_recordings(
    encoder: Encoder,
    recordings: Iterable[tuple[str, Iterable[Wave]]],
    layers: Collection[int],
    batch_seconds: float | None = None,
    skip: int = 0,
    wanted: Wanted = lambda start, end: True,
) -> Iterator[Stretch]:
    """The same for each name and its blocks in turn. Their windows share batches."""
    clock, size = Clock.of(encoder), encoder.window_samples
    margin = round(int(MARGIN * size / clock.hop) * clock.hop)
    step = round(max(1, int((size - 2 * margin) / clock.hop)) * clock.hop)
    places: deque[tuple[int, int, bool]] = deque()  # of the windows that are on their way

    def sources() -> Iterator[Source]:
        for number, (name, blocks) in enumerate(recordings):
            for start, wave, last in islice(_windows(blocks, size, step), skip, None):
                if wanted(start / clock.rate, (start + len(wave)) / clock.rate):
                    places.append((number, start, last))
                    yield as_source(name, wave, clock.rate)

    for frames, vectors in extract_frames(encoder, sources(), layers, batch_seconds):
        number, start, last = places.popleft()
        centres = clock.centres(len(frames[max(layers)]))
        kept = (centres >= (margin if start else 0)) & (last | (centres < margin + step))
        times = (start + centres[kept]) / clock.rate
        own = {layer: values[kept] for layer, values in frames.items()}
        yield Stretch(times, own, vectors if last and not start else None, number)


def stream_vectors(
    encoder: Encoder, name: str, blocks: Iterable[Wave], readout: Readout, skip: int = 0
) -> Iterator[list[NDArray]]:
    """Yield each window's (1,) length, and then the readout's parts, for `merged` to join."""
    rate, size = encoder.sample_rate, encoder.window_samples
    for _, wave, _ in islice(_windows(blocks, size, size, round(MIN_SECONDS * rate)), skip, None):
        (found,) = extract_statistics(encoder, [as_source(name, wave, rate)], readout)
        yield [np.array([len(wave)]), *found.values()]


def as_source(name: str, wave: Wave, rate: int) -> Source:
    """wave: at the encoder's rate."""
    return Source(name, len(wave) / rate, lambda _: wave)


def _windows(
    blocks: Iterable[Wave], size: int, step: int, least: int = 1
) -> Iterator[tuple[int, Wave, bool]]:
    """Yield each window's first sample, its samples, and whether it is the last.

    least: the fewest samples that may follow a window. The last takes in any fewer.
    """
    start, held = 0, np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= size + least:
            yield start, held[:size], False
            start, held = start + step, held[step:]
    yield start, held, True

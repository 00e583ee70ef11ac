"""Cutting spans out of a recording, in one pass over it.

The pass starts at the beginning, because seeking in a lossy file is not exact.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from atlas.audio.decoding import (
    BLOCK_SAMPLES,
    SLACK_SECONDS,
    TOO_LONG,
    Channels,
    Decoding,
    UnreadableClip,
    decode,
    explained,
)
from atlas.events import span_name
from atlas.files import fingerprint, sha256_file
from atlas.limits import MAX_SECONDS

PAST_THE_END = "lies past the recording's end"

Times = tuple[float, float | None]  # a start and an end in seconds. None is the recording's end.


@dataclass(frozen=True)
class Cut:
    """A span's samples, as a file of their own would hold them."""

    name: str
    blocks: Iterable[Channels]
    met: Decoding
    key: str  # a hash of the recording and the times
    shift: float  # seconds that were lost to damage before its end

    def __str__(self) -> str:
        return self.name


def cut_spans(
    path: Path, spans: Sequence[Times], longest: float = math.inf
) -> Iterator[Cut | UnreadableClip]:
    """Yield each span or its fault. Only the samples of the span in hand are held.

    spans: in the order of their starts. longest: the seconds that are wanted of each.
    """
    tape = Tape(path)
    for start, end in spans:
        name = span_name(path, start, end)
        try:
            yield tape.cut(name, start, end, longest)
        except UnreadableClip as error:
            yield UnreadableClip(name, error.reason)


class Tape:
    """A decoder that only moves forward."""

    def __init__(self, path: Path) -> None:
        self.met, self.path = Decoding(), path
        self.blocks = decode(path, self.met, whole=False)
        self.held: deque[tuple[float, int, Channels]] = deque()  # with `origin` and `count` at each
        self.origin, self.count, self.rate = 0.0, 0, 1  # samples are counted since the rate changed
        self.fault: UnreadableClip | None = None

    @cached_property
    def sha256(self) -> str:
        return sha256_file(self.path)

    @property
    def seconds(self) -> float:
        return self.origin + self.count / self.rate

    def cut(self, name: str, start: float, end: float | None, longest: float) -> Cut:
        if start < 0:
            raise UnreadableClip(name, "starts before the recording does")
        if end is not None and end <= start:
            raise UnreadableClip(name, "does not end after it starts")
        if end is not None and min(end - start, longest) > MAX_SECONDS:
            raise UnreadableClip(name, TOO_LONG)
        stop = min(math.inf if end is None else end, start + min(longest, MAX_SECONDS + 1))
        self._wind(start, stop)
        if start >= self.seconds or (end and self.seconds < stop and end > self._last()):
            raise UnreadableClip(name, f"{PAST_THE_END}, at {self.seconds:.2f} s")
        parts = []
        for origin, count, (rate, channels) in self.held:
            first, last = (max(0, round((t - origin) * rate) - count) for t in (start, stop))
            parts += [(rate, channels[first:last])] if len(channels[first:last]) else []
        seconds = (max(self.met.seconds, self.seconds) if end is None else end) - start
        times = float(start), end and float(end)
        met = Decoding(self.met.codec, seconds, self.met.streams)
        key, shift = fingerprint([self.sha256, *times]), max(self.met.lost, self.met.gaps)
        return Cut(name, list(_reblocked(parts)), met, key, shift)

    def _last(self) -> float:
        """Tables round their times, and decoders differ on a lossy file's length."""
        return self.seconds + SLACK_SECONDS

    def _wind(self, start: float, stop: float) -> None:
        while True:
            while len(self.held) > 1 and self._begins(self.held[1]) <= start:
                self.held.popleft()
            if self.seconds >= stop or not (block := self._next()):
                return
            rate, channels = block
            if rate != self.rate:
                self.origin, self.count, self.rate = self.seconds, 0, rate
            self.held.append((self.origin, self.count, block))
            self.count += len(channels)

    def _next(self) -> Channels | None:
        if self.fault:
            raise self.fault
        try:
            with explained(self.path):
                return next(self.blocks, None)
        except UnreadableClip as error:
            self.fault = error
            raise

    @staticmethod
    def _begins(held: tuple[float, int, Channels]) -> float:
        origin, count, (rate, _) = held
        return origin + count / rate


def _reblocked(parts: Iterable[Channels]) -> Iterator[Channels]:
    for (rate, _), run in groupby(parts, lambda part: (part[0], part[1].shape[1])):
        joined = np.concatenate([channels for _, channels in run])
        yield from (
            (rate, joined[n : n + BLOCK_SAMPLES]) for n in range(0, len(joined), BLOCK_SAMPLES)
        )

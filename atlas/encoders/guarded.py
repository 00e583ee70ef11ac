"""A user's encoder at work, whose mistakes are reported as its own."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from atlas.audio import Wave
from atlas.encoders.adapters import blamed
from atlas.encoders.base import Encoder, Frames
from atlas.errors import InputError, examples


class Guarded(Encoder):
    """Passes each call on. Malformed frames are refused, since they could pool to wrong vectors."""

    def __init__(self, own: Encoder, adapter: str) -> None:
        super().__init__(own.device, own.dtype)
        self.own, self.adapter, self.padded = own, adapter, own.padded
        self.sample_rate, self.window_samples = int(own.sample_rate), int(own.window_samples)

    @classmethod
    def load(cls, folder: Path, device: torch.device, dtype: torch.dtype, **_: Any) -> Encoder:
        raise NotImplementedError("Checkpoint.load makes one")

    def prepare(self, window: Wave) -> Tensor:
        with blamed(self.adapter, "fails in `prepare`"):
            if not isinstance(prepared := self.own.prepare(window), Tensor):
                raise TypeError(f"it returned {type(prepared).__name__}, not a tensor")
        return prepared

    def embed(self, inputs: Sequence[Tensor]) -> Frames:
        with blamed(self.adapter, "fails in `embed`"):
            return self._checked(self.own.embed(inputs), 0, len(inputs))

    def above(self, frames: Frames, layer: int) -> Iterator[Frames]:
        with blamed(self.adapter, "fails in `above`"):
            for number, later in enumerate(self.own.above(frames, layer), layer + 1):
                yield self._checked(later, number, len(frames.lengths))

    def frame_count(self, samples: int) -> int:
        with blamed(self.adapter, "fails in `frame_count`"):
            return int(self.own.frame_count(samples))

    def _checked(self, frames: Frames, layer: int, windows: int) -> Frames:
        if fault := malformed(frames, layer, windows):
            raise InputError(f"The adapter {self.adapter} is wrong. {fault}")
        return frames


def malformed(frames: object, layer: int, windows: int) -> str | None:
    """Return what is wrong with the form of a layer, if anything is."""
    if not isinstance(frames, Frames):
        return f"Layer {layer} is a {type(frames).__name__}, not Frames."
    shape, lengths = tuple(frames.values.shape), list(frames.lengths)
    if len(shape) == 2 and (len(lengths), sum(lengths)) == (windows, shape[0]) and min(lengths) > 0:
        return None
    return (
        f"For {windows} windows, layer {layer} has shape {shape} and lengths "
        f"[{examples(map(str, lengths), 4)}]. It must be (sum(lengths), width), with frames of "
        "every window."
    )

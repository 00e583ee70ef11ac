"""What an adapter provides."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from atlas.audio import Wave
from atlas.encoders.packing import Packing
from atlas.filters import torchaudio_fault

torchaudio_fault()  # before any adapter has transformers load a model


@dataclass(frozen=True)
class Frames:
    """One layer's frames for a batch of windows, end to end and with no padding."""

    values: Tensor  # (sum(lengths), width)
    lengths: Sequence[int]

    @classmethod
    def pack(cls, windows: Sequence[Tensor]) -> "Frames":
        """windows: (frames, width) each."""
        return cls(torch.cat(list(windows)), [len(window) for window in windows])

    def runs(self) -> Iterator[Tensor]:
        """Yield a (windows, frames, width) view of each run of windows of equal length."""
        start = 0
        for length, run in groupby(self.lengths):
            count = len(list(run))
            yield self.values[start : start + count * length].unflatten(0, (count, length))
            start += count * length

    def pooled(self) -> Tensor:
        """Return each window's mean, as (windows, width) float32 on the same device."""
        windows = self.lengths
        if not (self.values.is_cpu or isinstance(windows, Packing)):
            windows = Packing(windows, self.values.device)
        if isinstance(windows, Packing) and windows.uneven:
            return windows.reduce(self.values.float(), "mean")
        return torch.cat([run.mean(dim=1, dtype=torch.float32) for run in self.runs()])


class Encoder(ABC):
    """A frozen encoder that maps windows of audio to the frames of each layer in turn."""

    readout: ClassVar[str]  # where the layers are read, in words; stores record it
    sample_rate: int
    window_samples: int  # longer audio is cut into windows of this length
    padded: bool = False  # whether a short window costs as much as a full one

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        self.dtype = dtype  # of the matrix products

    @classmethod
    @abstractmethod
    def load(
        cls, folder: Path, device: torch.device, dtype: torch.dtype, **options: Any
    ) -> "Encoder":
        """Build the encoder from a local checkpoint."""

    @abstractmethod
    def prepare(self, window: Wave) -> Tensor:
        """Return one window's input. Runs on the CPU, in the decoding threads."""

    @abstractmethod
    def embed(self, inputs: Sequence[Tensor]) -> Frames:
        """Return layer 0 of prepared windows."""

    @abstractmethod
    def above(self, frames: Frames, layer: int) -> Iterator[Frames]:
        """Yield each later layer, given the frames of `layer`, which stay as they are."""

    def frame_count(self, samples: int) -> int:
        """Return how many of a window's first frames hold audio. Speech recognition needs it."""
        raise NotImplementedError(f"{type(self).__name__} has no frames in time order")

    def frames_in_time(self, frames: Frames, layer: int) -> Frames:
        """Return the frames that `frame_count` counts, where a layer's own rows are not those."""
        return frames

    def frames_refusal(self) -> str | None:
        """Return why `frame_count` does not hold, where that shows only once it is loaded."""
        return None

    def padding_advice(self, share: float) -> str | None:
        """Return what to tell a user for whom this share of the work is padding, if anything."""
        return None

    def save_cut(self, layer: int, folder: Path) -> None:
        """Save a smaller checkpoint, from which `load` gives the same layers up to `layer`.

        Without this, the export of a user's adapter holds the whole checkpoint.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot cut its checkpoint")

    def prepare_tensor(self, wave: Tensor) -> Tensor:
        """Return what `prepare` does, by torch operations on (samples,) alone, for an ONNX graph.

        It is not needed if `prepare` returns the samples, as they are or standardised.
        """
        raise NotImplementedError(f"{type(self).__name__} prepares a window outside torch")

    @classmethod
    def defines(cls, method: str) -> bool:
        """Return whether the adapter has its own version of an optional method."""
        return getattr(cls, method) is not getattr(Encoder, method)

    def layers(self, inputs: Sequence[Tensor]) -> Iterator[Frames]:
        """Yield layer 0, 1, ... of prepared windows. A caller may stop early."""
        yield (first := self.embed(inputs))
        yield from self.above(first, 0)

    def finish(self, frames: Frames, layer: int) -> Frames:
        """Return the last layer, given the frames of `layer`."""
        return deque(chain([frames], self.above(frames, layer)), maxlen=1)[0]


class TunedEncoder(Encoder):
    """A built-in encoder, which has two paths to the same values.

    A processor is fastest on one window at a time, which stays in its cache. A GPU is fastest on
    few large operations, so the batched path runs each step once for all windows. It can also run
    on a processor, for the tests. What `prepare` returns is only for the path that made it.
    """

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device, dtype)
        self.batched = device.type != "cpu"

    def on_path(self, *, batched: bool) -> Self:
        """Return an encoder that shares these weights."""
        other = copy(self)
        other.batched = batched
        return other

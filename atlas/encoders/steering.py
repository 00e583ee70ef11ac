"""Adding vectors to the frames of a layer, and running the rest of the encoder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from atlas.encoders.base import Encoder, Frames
from atlas.encoders.extraction import (
    Source,
    Vectors,
    Window,
    by_clip,
    layers_of,
    mean_by_length,
    over_windows,
)
from atlas.encoders.packing import Packing
from atlas.encoders.transfers import download, upload
from atlas.errors import InputError, RunError


@dataclass(frozen=True)
class Edit:
    """A change to one layer, made in each window by itself."""

    layer: int
    shift: Callable[[NDArray], NDArray]  # from (rows, width) vectors, what is added to them
    # Whether the rows are the frames that hold audio. If not, the one row is the mean of all
    # frames, and they all move alike.
    of_frames: bool = False

    def applied(self, encoder: Encoder, frames: Frames, batch: Sequence[Window]) -> Frames:
        timed = encoder.frames_in_time(frames, self.layer) if self.of_frames else frames
        if len(timed.values) != len(frames.values):
            raise InputError(
                f"A frame of layer {self.layer} is a mean of several of this encoder's own, so "
                "it cannot be edited. Use an SAE of clips, or steer."
            )
        moved = frames.values.to(torch.float32, copy=True)
        for window, values in zip(batch, moved.split(list(frames.lengths)), strict=True):
            own = values[: encoder.frame_count(window.samples)] if self.of_frames else values
            rows = own if self.of_frames else own.mean(dim=0, keepdim=True)
            own += upload(self.shift(*download([rows])), own.device)
        return replace(frames, values=moved)


def steer(
    encoder: Encoder,
    sources: Iterable[Source],
    layer: int,
    offsets: NDArray[np.float32],
    batch_seconds: float | None = None,
) -> Iterator[Vectors]:
    """Yield, for each source, the last layer's vector under each of its edits.

    offsets: (sources, edits, the width of `layer`). The blocks up to `layer` run only once.
    """

    def pool(batch: list[Window]) -> Vectors:
        frames = next(islice(layers_of(encoder, batch), layer, None))
        windows = Packing(frames.lengths, encoder.device)
        edits = upload(offsets[[window.clip for window in batch]], encoder.device)
        pooled = []
        for edit in edits.unbind(dim=1):
            moved = frames.values + windows.spread(edit)
            pooled.append(encoder.finish(replace(frames, values=moved), layer).pooled())
        found = np.stack(download(pooled))
        if name := _not_finite(batch, found):
            raise RunError(
                f"The encoder gave NaN or infinity for {name}, steered at layer {layer}. Use "
                "smaller steering.strengths."
            )
        return list(found)

    return over_windows(encoder, sources, pool, batch_seconds)


def edited_layers(edits: Sequence[Edit], encoder: Encoder, batch: list[Window]) -> Iterator[Frames]:
    """Yield layer 0, 1, ... each with its own edits."""
    later, number = layers_of(encoder, batch), 0
    while frames := next(later, None):
        for edit in (edit for edit in edits if edit.layer == number):
            frames = edit.applied(encoder, frames, batch)
            later = encoder.above(frames, number)
        yield frames
        number += 1


def edited(
    encoder: Encoder,
    sources: Iterable[Source],
    edits: Sequence[Edit],
    layer: int,
    with_frames: bool,
    batch_seconds: float | None = None,
) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """Yield each source's vector at `layer`, then its frames that hold audio or that vector again.

    edits: of that layer or earlier ones. Those of one layer are made in their order.
    """

    def run(batch: list[Window]) -> list[tuple[NDArray, NDArray | None]]:
        frames = next(islice(edited_layers(edits, encoder, batch), layer, None))
        (pooled,) = download([frames.pooled()])
        if name := _not_finite(batch, pooled[None]):
            raise InputError(
                f"The edited encoder gave NaN or infinity for {name}. Use a smaller strength."
            )
        if not with_frames:
            return [(vector, None) for vector in pooled]
        timed = encoder.frames_in_time(frames, layer)
        parts = zip(batch, timed.values.float().split(list(timed.lengths)), strict=True)
        heard = download([own[: encoder.frame_count(window.samples)] for window, own in parts])
        return list(zip(pooled, heard, strict=True))

    for windows in by_clip(encoder, sources, run, batch_seconds):
        (vector,) = mean_by_length([(share, [pooled]) for share, (pooled, _) in windows])
        kept = [heard for _, (_, heard) in windows if heard is not None]
        yield vector, np.concatenate(kept) if kept else vector


def _not_finite(batch: Sequence[Window], vectors: NDArray) -> str | None:
    """Name the first window that has NaN or infinity. vectors: (edits, windows, width)."""
    rows = np.flatnonzero(~np.isfinite(vectors).all(axis=(0, 2)))
    return batch[rows[0]].name if len(rows) else None

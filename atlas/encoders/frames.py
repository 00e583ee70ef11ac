"""Clips in, the frames of a few layers out."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from atlas.encoders.base import Encoder
from atlas.encoders.extraction import Source, Vectors, Window, by_clip, mean_by_length, to_host

Layers = dict[int, NDArray[np.float32]]  # (frames, width) each


def extract_frames(
    encoder: Encoder,
    sources: Iterable[Source],
    layers: Collection[int],
    batch_seconds: float | None = None,
) -> Iterator[tuple[Layers, Vectors]]:
    """Yield each source's frames that hold audio, and its vectors as `extract` gives them.

    The blocks above the highest of `layers` are not run.
    """

    def run(batch: list[Window]) -> list[tuple[Layers, Vectors]]:
        inputs = [window.features.to(encoder.device) for window in batch]
        pooled: list[torch.Tensor] = []
        kept: list[Layers] = [{} for _ in batch]
        for layer, frames in enumerate(islice(encoder.layers(inputs), max(layers) + 1)):
            pooled.append(frames.pooled())
            windows = frames.values.split(list(frames.lengths)) if layer in layers else ()
            for own, window, values in zip(kept, batch, windows, strict=False):
                heard = values[: encoder.frame_count(window.samples)]
                own[layer] = heard.to("cpu", torch.float32, copy=True).numpy()
        return list(zip(kept, map(list, zip(*to_host(batch, pooled), strict=True)), strict=True))

    for windows in by_clip(encoder, sources, run, batch_seconds):
        joined = {n: np.concatenate([kept[n] for _, (kept, _) in windows]) for n in layers}
        yield joined, mean_by_length([(share, vectors) for share, (_, vectors) in windows])

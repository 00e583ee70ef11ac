"""Clips in, the means of their layers and the standard deviations of some of those out."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from atlas.analyses.readout import Readout, Statistic
from atlas.encoders.base import Encoder, Frames
from atlas.encoders.extraction import Source, Window, by_clip, finite, layers_of
from atlas.encoders.packing import Packing
from atlas.encoders.transfers import download

Statistics = dict[tuple[int, Statistic], NDArray[np.float32]]  # by layer, in ascending order
Layers = Callable[[Encoder, list[Window]], Iterator[Frames]]


def extract_statistics(
    encoder: Encoder,
    sources: Iterable[Source],
    readout: Readout | None = None,
    batch_seconds: float | None = None,
    layers: Layers = layers_of,
) -> Iterator[Statistics]:
    """Yield what `readout` joins of each source, or else both statistics of every layer.

    The means are those of `extract`. layers: runs a batch, perhaps with edits.
    """
    wanted: Container[tuple[int, Statistic]] = readout.parts if readout else ()

    def run(batch: list[Window]) -> list[Statistics]:
        means, deviations = [], {}
        found = islice(layers(encoder, batch), readout.layers[-1] + 1 if readout else None)
        for layer, frames in enumerate(found):
            means.append(frames.pooled())
            if not readout or (layer, "std") in wanted:
                deviations[layer] = _deviation(frames, means[-1])
        arrays = download([*means, *deviations.values()])
        whole: Statistics = {(n, "mean"): x for n, x in enumerate(arrays[: len(means)])}
        whole |= {(n, "std"): x for n, x in zip(deviations, arrays[len(means) :], strict=True)}
        finite(batch, [x + whole.get((n, "std"), 0) for n, x in enumerate(arrays[: len(means)])])
        keys = readout.parts if readout else sorted(whole)
        return [{key: whole[key][row] for key in keys} for row in range(len(batch))]

    return map(merged, by_clip(encoder, sources, run, batch_seconds))


def _deviation(frames: Frames, means: Tensor) -> Tensor:
    """Return (windows, width). A frame weighs what it does in the mean."""
    centred = frames.values - Packing(frames.lengths, means.device).spread(means)
    return replace(frames, values=centred.square_()).pooled().sqrt()


def merged(windows: Iterable[tuple[float, Statistics]]) -> Statistics:
    """Return a clip's, from each window's length and statistics.

    Its variance is that of all its frames about the clip's mean, so it includes how far the
    windows' means lie apart.
    """
    total, sums = 0.0, dict[tuple[int, Statistic], NDArray]()
    for length, found in windows:
        total += length
        for (layer, statistic), values in found.items():
            moment = found[layer, "mean"].astype(np.float64)
            if statistic == "std":
                moment = moment**2 + values.astype(np.float64) ** 2
            sums[layer, statistic] = sums.get((layer, statistic), 0) + length * moment
    clip = {key: moment / total for key, moment in sums.items()}
    for layer in [layer for layer, statistic in clip if statistic == "std"]:
        clip[layer, "std"] = np.sqrt((clip[layer, "std"] - clip[layer, "mean"] ** 2).clip(0))
    return {key: values.astype(np.float32) for key, values in clip.items()}


def reading_of(readout: Readout, found: Statistics) -> NDArray[np.float32]:
    return readout.join(lambda layer, statistic: found[layer, statistic])

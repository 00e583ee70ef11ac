"""Clips in, one pooled vector for each layer out, in constant memory on any device."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from atlas.audio import UnreadableClip, Wave
from atlas.encoders.base import Encoder, Frames, TunedEncoder
from atlas.encoders.halves import in_halves
from atlas.encoders.hardware import exact_float32, inference
from atlas.encoders.transfers import download, if_it_fits, pinned
from atlas.errors import InputError, RunError
from atlas.limits import MIN_SECONDS

BATCH_SECONDS = {"cpu": 40.0, "cuda": 240.0}
WINDOW_OVERHEAD = 0.1  # seconds that a window counts for at least, which bounds a batch's count
PINNED_WINDOWS = 32  # of one clip, since torch never gives pinned memory back

Vectors = list[NDArray[np.float32]]  # one for each layer
Result = TypeVar("Result")


@dataclass(frozen=True)
class Source:
    name: str
    seconds: float  # an estimate will do: it only limits how far decoding runs ahead
    load: Callable[[int], Wave]  # from a sample rate to mono samples


@dataclass(frozen=True)
class Window:
    clip: int  # its source's place among the sources
    name: str
    features: Tensor
    samples: int
    share: float  # of its clip's length
    cost: float  # in seconds
    last: bool  # of its clip


def extract(
    encoder: Encoder,
    sources: Iterable[Source],
    *,
    batch_seconds: float | None = None,
    last_layer: int | None = None,
) -> Iterator[Vectors]:
    """Yield each source's vectors in order. Blocks above `last_layer` are not run."""
    if last_layer is not None and last_layer < 0:
        raise InputError(f"There is no layer {last_layer}. Layers count from 0.")
    yield from over_windows(encoder, sources, partial(_pool, encoder, last_layer), batch_seconds)


def over_windows(
    encoder: Encoder,
    sources: Iterable[Source],
    pool: Callable[[list[Window]], Vectors],
    batch_seconds: float | None,
) -> Iterator[Vectors]:
    """Yield each source's means, by length, of the (windows, width) arrays that `pool` gives."""

    def run(batch: list[Window]) -> list[Vectors]:
        return list(map(list, zip(*pool(batch), strict=True)))

    return map(mean_by_length, by_clip(encoder, sources, run, batch_seconds))


def by_clip(
    encoder: Encoder,
    sources: Iterable[Source],
    run: Callable[[list[Window]], Sequence[Result]],
    batch_seconds: float | None,
) -> Iterator[list[tuple[float, Result]]]:
    """Yield, for each source, every window's share of its length and what `run` gave for it."""
    budget, results = batch_seconds or BATCH_SECONDS[encoder.device.type], []
    run = _within_memory(run, budget)
    on_cpu = encoder.device.type == "cpu"
    # Other encoders than the tuned ones may keep state between their steps.
    halved = on_cpu and isinstance(encoder, TunedEncoder) and not encoder.batched
    with exact_float32():
        for batch in _batches(_decode_ahead(encoder, sources, 2 * budget), budget):
            with inference(encoder.device):
                found = in_halves(run, batch, [x.cost for x in batch]) if halved else run(batch)
            for window, result in zip(batch, found, strict=True):
                results.append((window.share, result))
                if window.last:
                    yield results
                    results = []


def _within_memory(
    run: Callable[[list[Window]], Sequence[Result]], seconds: float
) -> Callable[[list[Window]], Sequence[Result]]:
    """Halve the batches, from then on, whenever the device runs out of memory."""

    def in_parts(batch: list[Window]) -> list[Result]:
        nonlocal seconds
        results: list[Result] = []
        while rest := batch[len(results) :]:
            part = next(_batches(rest, seconds))
            if (found := if_it_fits(partial(run, part))) is not None:
                results += found
            elif len(part) > 1:
                seconds = sum(window.cost for window in part) / 2
            else:
                raise RunError(
                    f"The GPU has too little memory for even one window of {part[0].name}. "
                    "End what else uses it, or run with --profile cpu."
                )
        return results

    return in_parts


def mean_by_length(windows: Sequence[tuple[float, Vectors]]) -> Vectors:
    if len(windows) == 1:
        return [x.copy() for x in windows[0][1]]
    weighted = ([x.astype(np.float64) * share for x in vectors] for share, vectors in windows)
    return [np.sum(layer, axis=0).astype(np.float32) for layer in zip(*weighted, strict=True)]


def window_edges(samples: int, window: int, shortest: int) -> list[int]:
    """Cut at every `window` samples. A tail too short to encode borrows from the window before."""
    edges = [*range(0, samples, window), samples]
    if len(edges) > 2:
        edges[-2] = min(edges[-2], samples - shortest)
    return edges


def work_seconds(encoder: Encoder, seconds: float) -> float:
    """Return how much audio the encoder runs for a clip, padding included."""
    window = encoder.window_samples / encoder.sample_rate
    return math.ceil(seconds / window) * window if encoder.padded else max(seconds, WINDOW_OVERHEAD)


def _prepare(encoder: Encoder, clip: int, source: Source) -> list[Window]:
    rate = encoder.sample_rate
    wave = source.load(rate)
    shortest = round(MIN_SECONDS * rate)
    if len(wave) < shortest:
        raise UnreadableClip(source.name, f"shorter than {MIN_SECONDS * 1000:g} ms")
    edges = window_edges(len(wave), encoder.window_samples, shortest)

    def prepared(start: int, stop: int) -> Tensor:
        features = encoder.prepare(wave[start:stop])
        early = start < PINNED_WINDOWS * encoder.window_samples
        return pinned(features, encoder.device) if early else features

    return [
        Window(
            clip=clip,
            name=source.name,
            features=prepared(start, stop),
            samples=stop - start,
            share=(stop - start) / len(wave),
            cost=work_seconds(encoder, (stop - start) / rate),
            last=stop == len(wave),
        )
        for start, stop in pairwise(edges)
    ]


def _decode_ahead(encoder: Encoder, sources: Iterable[Source], seconds: float) -> Iterator[Window]:
    """Decode in threads while the encoder runs, at most `seconds` of audio and one clip ahead."""
    threads = torch.get_num_threads()
    workers = threads if encoder.device.type == "cuda" else max(1, threads // 4)
    queue: deque[tuple[float, Future[list[Window]]]] = deque()
    queued = 0.0
    with ThreadPoolExecutor(workers) as pool:
        for clip, source in enumerate(sources):
            cost = work_seconds(encoder, source.seconds)
            queue.append((cost, pool.submit(_prepare, encoder, clip, source)))
            queued += cost
            while queued > seconds and len(queue) > 1:
                cost, decoded = queue.popleft()
                queued -= cost
                yield from decoded.result()
        while queue:
            yield from queue.popleft()[1].result()


def _batches(windows: Iterable[Window], seconds: float) -> Iterator[list[Window]]:
    batch: list[Window] = []
    cost = 0.0
    for window in windows:
        if batch and cost + window.cost > seconds:
            yield batch
            batch, cost = [], 0.0
        batch.append(window)
        cost += window.cost
    if batch:
        yield batch


def layers_of(encoder: Encoder, batch: list[Window]) -> Iterator[Frames]:
    """Yield layer 0, 1, ... without waiting for the device."""
    return encoder.layers([x.features.to(encoder.device, non_blocking=True) for x in batch])


def _pool(encoder: Encoder, last_layer: int | None, batch: list[Window]) -> Vectors:
    """Return (windows, width) for each layer. Only these means leave the device."""
    wanted = islice(layers_of(encoder, batch), None if last_layer is None else last_layer + 1)
    pooled = [frames.pooled() for frames in wanted]
    if last_layer is not None and last_layer >= len(pooled):
        raise InputError(f"There is no layer {last_layer}. The last is {len(pooled) - 1}.")
    return finite(batch, download(pooled))


def finite(batch: list[Window], layers: Vectors) -> Vectors:
    """Return each layer's (windows, width) means, once they have proved finite."""
    for number, layer in enumerate(layers):
        for row in np.flatnonzero(~np.isfinite(layer).all(axis=1))[:1]:
            raise RunError(
                f"The encoder gave NaN or infinity for {batch[row].name} at layer {number}. "
                "Check that clip's level and the checkpoint's weights."
            )
    return layers

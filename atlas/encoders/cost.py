"""What it costs to run an encoder up to each layer, in operations and in time."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from atlas.encoders.base import Encoder, TunedEncoder
from atlas.encoders.extraction import BATCH_SECONDS, window_edges, work_seconds
from atlas.encoders.hardware import exact_float32, inference, prefers_onednn
from atlas.encoders.transfers import if_it_fits
from atlas.errors import RunError
from atlas.limits import MIN_SECONDS

LENGTHS = (MIN_SECONDS, 0.5, 1, 2, 5, 10, 20, 30, 60, 120)  # seconds
COUNTED = 2  # the degree of operations in length. For times, a curve would amplify their noise.
TIMED_BATCH_SECONDS = {**BATCH_SECONDS, "cpu": 5.0}  # a processor gains little from more
REPEATS = 5
REPEAT_SECONDS = 2.0  # no repeat starts once the timing has taken this long


@dataclass(frozen=True)
class Cost:
    """Each list has one value for each layer, which includes all that comes before the layer."""

    operations: list[float]  # for the mean clip
    cost: list[float]  # as a share of the last layer's
    seconds: list[float]  # for the mean clip
    time_share: list[float]
    window_seconds: list[float]  # not by layer: the lengths that were run


class Windowing(NamedTuple):
    """How an encoder's clips become windows."""

    sample_rate: int
    window_samples: int
    padded: int

    @classmethod
    def of(cls, encoder: Encoder) -> "Windowing":
        return cls(encoder.sample_rate, encoder.window_samples, encoder.padded)


def measure_cost(encoder: Encoder, clip_seconds: Sequence[float]) -> Cost:
    """Measure each layer's cumulative cost, the C of Corollary H.2 in "Where to Read"."""
    windows = typical_windows(windowing := Windowing.of(encoder), clip_seconds, COUNTED)
    measured = {samples: measure_window(encoder, samples, len(windows)) for samples in windows}
    return mean_cost(windowing, clip_seconds, measured)


def mean_cost(
    windowing: Windowing, clip_seconds: Sequence[float], measured: Mapping[int, np.ndarray]
) -> Cost:
    windows, straight = (typical_windows(windowing, clip_seconds, n) for n in (COUNTED, 1))
    counted = np.sum([measured[n][0] * per_clip for n, per_clip in windows.items()], axis=0)
    timed = np.sum([measured[n][1] * per_clip for n, per_clip in straight.items()], axis=0)
    return Cost(
        operations=counted.tolist(),
        cost=(counted / counted[-1]).tolist(),
        seconds=timed.tolist(),
        time_share=(timed / timed[-1]).tolist(),
        window_seconds=[samples / windowing.sample_rate for samples in windows],
    )


def measure_window(encoder: Encoder, samples: int, among: int) -> np.ndarray:
    """Return (2, layers): operations and seconds. among: how many lengths share the time for this.

    It runs noise. What a clip holds does not change its cost.
    """
    with exact_float32(), inference(encoder.device):
        noise = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)
        work = work_seconds(encoder, samples / encoder.sample_rate)
        copies = max(1, int(TIMED_BATCH_SECONDS[encoder.device.type] / work))
        window = encoder.prepare(noise).to(encoder.device)
        counts, times = _run_copies(encoder, window, copies, REPEAT_SECONDS / among)
        if isinstance(encoder, TunedEncoder) and encoder.batched:
            # The cost enters choices, so the batched path's padding must not enter it.
            alone = encoder.on_path(batched=False)
            counts = np.array(count_operations(alone, [alone.prepare(noise).to(alone.device)]))
    return np.stack([counts, times])


def _run_copies(
    encoder: Encoder, window: Tensor, copies: int, budget: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return one window's operations and seconds, from as many copies as the GPU has room for."""

    def run() -> tuple[np.ndarray, np.ndarray]:
        batch = [window] * copies
        # Counting runs the same kernels on the same shapes, so it is also the warm-up.
        counts = count_operations(encoder, batch)
        return np.divide(counts, copies), np.divide(_time(encoder, batch, budget), copies)

    while copies:
        if found := if_it_fits(run):
            return found
        copies //= 2
    raise RunError(
        "The GPU has too little memory for even one window. End what else uses it, or run "
        "with --profile cpu."
    )


def typical_windows(
    windowing: Windowing, clip_seconds: Sequence[float], degree: int = 1
) -> dict[int, float]:
    """Map a few window lengths, in samples, to how many such windows the mean clip counts for.

    Windows of one length stand for themselves. Else each is interpolated from some fixed lengths,
    by a polynomial of this degree, so that another split needs no other measurement.
    """
    windows = _windows(windowing, clip_seconds)
    if len(windows) == 1:
        return {samples: n / len(clip_seconds) for samples, n in windows.items()}
    rate, full, _ = windowing
    steps = sorted({full, *(min(round(seconds * rate), full) for seconds in LENGTHS)})
    shares: defaultdict[int, float] = defaultdict(float)
    for samples, n in sorted(windows.items()):
        near = steps[: max(bisect_left(steps, samples), degree) + 1][-degree - 1 :]
        for step in near:
            if weight := prod((samples - x) / (step - x) for x in near if x != step):
                shares[step] += weight * n / len(clip_seconds)
    return dict(sorted(shares.items()))


def possible_windows(windowing: Windowing, clip_seconds: Sequence[float]) -> set[int]:
    """Return the lengths that `mean_cost` may need for any half or more of these clips."""
    windows = _windows(windowing, clip_seconds)
    common = {samples for samples, n in windows.items() if 2 * n >= len(clip_seconds)}
    return common | set(typical_windows(windowing, clip_seconds, COUNTED))


def _windows(windowing: Windowing, clip_seconds: Sequence[float]) -> Counter[int]:
    """Count the windows of each length, with clips cut as extraction cuts them."""
    if not len(clip_seconds):
        raise ValueError("expected the length of at least one clip")
    rate, full, padded = windowing
    shortest = round(MIN_SECONDS * rate)
    windows: Counter[int] = Counter()
    for seconds in clip_seconds:
        edges = window_edges(max(round(seconds * rate), shortest), full, shortest)
        windows.update(full if padded else stop - start for start, stop in pairwise(edges))
    return windows


def count_operations(encoder: Encoder, batch: Sequence[Tensor]) -> list[int]:
    """Count matrix products, convolutions and attention up to each layer. A multiply-add is 2."""
    # torch's counter has no formula for these, and would take them as free.
    missing: dict[Any, Callable[..., int]] = {
        torch.ops.aten.addmm_: _added_product,
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention,
        torch.ops.aten.mkldnn_rnn_layer: lambda x, *given, **_: _recurrence(x, given[:2]),
        torch.ops.aten._cudnn_rnn: lambda x, weights, *_, **__: _recurrence(x, weights),
    }
    if prefers_onednn(encoder.device):
        missing[torch.ops.mkldnn._linear_pointwise] = _packed_product
        missing[torch.ops.mkldnn._convolution_pointwise] = _packed_convolution
    with FlopCounterMode(display=False, custom_mapping=missing) as counter:
        return [counter.get_total_flops() for _ in encoder.layers(batch)]


def _added_product(out: torch.Size, left: torch.Size, right: torch.Size, **_: Any) -> int:
    return 2 * left.numel() * right[1]


def _packed_product(left: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
    return 2 * left.numel() * weight[0]


def _packed_convolution(x: torch.Size, weight: torch.Size, *_: Any, out_shape: torch.Size) -> int:
    return 2 * out_shape.numel() * weight[1:].numel()


def _recurrence(x: torch.Size, weights: Sequence[torch.Size]) -> int:
    """Each of an LSTM's matrices multiplies every step."""
    return 2 * x[:-1].numel() * sum(shape.numel() for shape in weights if len(shape) == 2)


def _attention(*shapes: Any, **_: Any) -> int:
    return sdpa_flop_count(*shapes[:3])


def _time(encoder: Encoder, batch: Sequence[Tensor], budget: float) -> list[float]:
    """Return the seconds up to each layer, from the median time of each step."""

    def now() -> float:
        if encoder.device.type == "cuda":
            torch.cuda.synchronize(encoder.device)
        return perf_counter()

    runs: list[list[float]] = []
    while not runs or (len(runs) < REPEATS and now() - runs[0][0] < budget):
        start = now()
        runs.append([start, *(now() for _ in encoder.layers(batch))])
    return np.median(np.diff(runs), axis=0).cumsum().tolist()

"""Scores of every layer on the same clips, with paired bootstrap intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ENOUGH_UNITS = 8  # to resample whole groups
LEVEL = 95  # percent


@dataclass(frozen=True)
class Scores:
    clips: int
    units: int
    resampled: str  # "groups" or "clips"
    scores: list[float]  # by layer
    intervals: list[list[float]]
    differences: list[list[list[float]]]  # [a][b] is the interval of layer a's score less b's


def score(truth: NDArray, predictions: NDArray, weights: NDArray, metric: str) -> NDArray:
    """Return each layer's score, with each clip counted `weights` times.

    truth: (clips,) class numbers. predictions: (layers, clips).
    """
    right = (predictions == truth) * weights
    if metric == "accuracy":
        return right.sum(axis=1) / weights.sum()
    size = max(truth.max(), predictions.max()) + 1
    hits = np.array([np.bincount(truth, row, size) for row in right])
    involved = np.array([np.bincount(row, weights, size) for row in predictions])
    involved += np.bincount(truth, weights, size)
    # As in scikit-learn, the mean is over the classes that occur or are predicted.
    return (2 * hits / involved.clip(1)).sum(axis=1) / np.count_nonzero(involved, axis=1)


def score_layers(
    truth: NDArray, predictions: NDArray, units: NDArray, metric: str, resamples: int, seed: int
) -> Scores:
    """Score, and resample whole units where there are enough. Every layer sees the same draws."""
    distinct, member_of = np.unique(units, return_inverse=True)
    by_group = ENOUGH_UNITS <= len(distinct) < len(truth)
    count = len(distinct) if by_group else len(truth)
    rng = np.random.default_rng(seed)
    draws = np.empty((resamples, len(predictions)))
    for draw in draws:
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        draw[:] = score(truth, predictions, times[member_of] if by_group else times, metric)
    return Scores(
        clips=len(truth),
        units=len(distinct),
        resampled="groups" if by_group else "clips",
        scores=score(truth, predictions, np.ones(len(truth)), metric).tolist(),
        intervals=_interval(draws),
        differences=[_interval(layer[:, None] - draws) for layer in draws.T],
    )


def _interval(draws: NDArray) -> list[list[float]]:
    return np.percentile(draws, [50 - LEVEL / 2, 50 + LEVEL / 2], axis=0).T.tolist()

"""Scores of every layer on the same clips, with paired bootstrap intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.bootstrap import draw_weights, interval, whole_groups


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


def resample(
    truth: NDArray,
    predictions: NDArray,
    units: NDArray,
    metric: str,
    resamples: int,
    seed: int,
    folds: NDArray | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64], bool]:
    """Return the scores, their (resamples, layers) draws, and whether groups were resampled.

    Every layer sees the same draws. With `folds`, a score is the mean over the folds, and each
    fold is resampled by itself.
    """
    folds = np.zeros(len(truth), int) if folds is None else folds
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    by_group = whole_groups([units[rows] for rows in parts])
    rng = np.random.default_rng(seed)
    scores, draws = np.zeros(len(predictions)), np.zeros((resamples, len(predictions)))
    for rows in parts:
        true, predicted = truth[rows], predictions[:, rows]
        scores += score(true, predicted, np.ones(len(rows)), metric)
        weights = draw_weights(units[rows] if by_group else rows, resamples, rng)
        draws += [score(true, predicted, times, metric) for times in weights]
    return scores / len(parts), draws / len(parts), by_group


def score_layers(
    truth: NDArray,
    predictions: NDArray,
    units: NDArray,
    metric: str,
    resamples: int,
    seed: int,
    folds: NDArray | None = None,
) -> Scores:
    scores, draws, by_group = resample(truth, predictions, units, metric, resamples, seed, folds)
    return Scores(
        clips=len(truth),
        units=len(np.unique(units)),
        resampled="groups" if by_group else "clips",
        scores=scores.tolist(),
        intervals=interval(draws),
        differences=[interval(layer[:, None] - draws) for layer in draws.T],
    )

"""Linear probes on every layer, fitted on train alone."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from atlas.analyses.scores import Scores, score_layers

MAX_ITERATIONS = 5000

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Labels:
    """One entry for each clip."""

    classes: NDArray[np.intp]  # -1 where there is no label
    splits: NDArray[np.str_]
    units: NDArray[np.intp]  # clips of one unit stay on one side of every fold

    def labelled(self, split: str) -> Rows:
        return np.flatnonzero((self.splits == split) & (self.classes >= 0))


@dataclass(frozen=True)
class Probes:
    validated_by: str | None  # "validation split" or "cross-validation"
    folds: int | None
    enough_labels: bool  # for the validation scores to choose a layer
    validation: Scores | None
    test: Scores | None
    unconverged: list[int]  # layers


def fit_probe(vectors: NDArray, classes: NDArray, c: float) -> Pipeline:
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=MAX_ITERATIONS))
    return probe.fit(vectors.astype(np.float64), classes)


def cross_validation(labels: Labels, folds: int, seed: int) -> tuple[list[tuple[Rows, Rows]], bool]:
    """Return the (fit, held) rows of each fold of train, and whether every class can fill them."""
    train = labels.labelled("train")
    units = labels.units[train]
    _, firsts, classes, sizes = np.unique(
        labels.classes[train], return_index=True, return_inverse=True, return_counts=True
    )
    spreads = np.bincount(np.unique([classes, units], axis=1)[0])  # each class's count of units
    if np.count_nonzero(spreads >= 2) < 2:
        return [], False
    count = min(folds, sizes.max(), len(set(units)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small classes
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        # The splitter breaks ties by class number, and a class's name should not matter.
        pairs = [(train[a], train[b]) for a, b in splitter.split(train, firsts[classes], units)]
    pairs = [(fit, held) for fit, held in pairs if len(held) and len(set(labels.classes[fit])) > 1]
    return pairs, bool(pairs and sizes.min() >= folds and spreads.min() >= 2)


def probe_layers(
    read: Callable[[int], NDArray],
    count: int,
    labels: Labels,
    *,
    metric: str,
    c: float,
    folds: int,
    resamples: int,
    seed: int,
    threads: int = 1,
    progress: Callable[[float, float], None] | None = None,
) -> Probes:
    """Probe layers 0 to `count` - 1. `read` gives a layer's (clips, width) vectors."""
    train, validation, test = map(labels.labelled, ("train", "validation", "test"))
    if not len(train):
        return Probes(None, None, False, None, None, [])
    pairs, enough = ([], True) if len(validation) else cross_validation(labels, folds, seed)
    if pairs:
        validation = np.sort(np.concatenate([held for _, held in pairs]))
    held_out = np.setdiff1d(np.concatenate([validation, test]), train)

    def predict(layer: int) -> tuple[NDArray, bool]:
        vectors, predicted, converged = read(layer), np.full(len(labels.classes), -1), True
        for fit, held in [*pairs, (train, held_out)]:
            if len(held):
                probe = fit_probe(vectors[fit], labels.classes[fit], c)
                predicted[held] = probe.predict(vectors[held].astype(np.float64))
                converged &= probe[-1].n_iter_.max() < MAX_ITERATIONS
        return predicted, converged

    results = []
    # One thread for each layer is faster than a threaded BLAS, and gives one result on any count.
    # scikit-learn warns of slow convergence and of tiny classes. The result reports both.
    quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
    with quiet, threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for result in pool.map(predict, range(count)):
            results.append(result)
            if progress:
                progress(len(results), count)
    predictions = np.array([predicted for predicted, _ in results])

    def scores(rows: Rows) -> Scores | None:
        truth, units = labels.classes[rows], labels.units[rows]
        if not len(rows):
            return None
        return score_layers(truth, predictions[:, rows], units, metric, resamples, seed)

    return Probes(
        validated_by="cross-validation" if pairs else "validation split" if enough else None,
        folds=len(pairs) or None,
        enough_labels=enough,
        validation=scores(validation),
        test=scores(test),
        unconverged=[layer for layer, (_, converged) in enumerate(results) if not converged],
    )

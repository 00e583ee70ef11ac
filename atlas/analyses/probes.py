"""Linear probes on every layer, fitted on train alone."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from atlas.analyses.guessing import Guessing, guessing
from atlas.analyses.large import LARGE, Vectors, in_blocks, joined, mapped, standardised
from atlas.analyses.protocols import Design, Labels, Rows, Scorer
from atlas.analyses.scores import Measure, Scores, score_layers

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from atlas.analyses.calibration import Forecasts
    from atlas.analyses.mixture import Loss

MAX_ITERATIONS = 5000
FEWEST_IN_FOLD = 4  # clips with numbers or tags, for cross-validation to choose a layer
Judged = list[tuple["Pipeline", Vectors]]  # probes, with vectors that they were not fitted on
MOST_BALANCED = 100_000  # units that scikit-learn shares among the folds, one at a time


@dataclass(frozen=True)
class Round:
    """The scores by layer that one test fold chooses with, and is judged by."""

    fold: str
    enough_labels: bool
    validation: list[float] | None
    test: list[float] | None


@dataclass(frozen=True)
class Probes:
    validated_by: str | None  # "validation split", "cross-validation" or "held-out clips"
    folds: int | None
    enough_labels: bool  # for the validation scores to choose a layer
    validation: Scores | None
    test: Scores | None
    unconverged: list[int]  # layers
    rounds: list[Round]
    # By layer, the answer for each of `Design.tested`: a class, a number, or each tag's score.
    predictions: list[list[int | float | list[float]]]
    constant_score: float | None = None  # on test, of the task's trivial baseline
    guessing: Guessing | None = None


@dataclass(frozen=True)
class Learner:
    """How a task's labels are learned from vectors and scored."""

    # From vectors, their truth and their units. Its `predict` gives what `measure` scores.
    fit: Callable[[Vectors, NDArray, NDArray], "Pipeline"]
    baseline: Callable[[NDArray], object]  # from train's truth, the answer that needs no audio
    measure: Measure
    # Sets a fitted probe's temperature and thresholds, from validation clips and their truth.
    tune: Callable[["Pipeline", NDArray, Judged], None] | None = None
    # From a probe of values and its truth, what it minimised. A mixture of layers needs that.
    loss: Callable[["Pipeline", NDArray], "Loss"] | None = None
    # From a probe, vectors, their truth and a temperature. A probe of numbers has none.
    forecasts: Callable[["Pipeline", NDArray, NDArray, float], "Forecasts"] | None = None
    own_penalty: bool = False  # whether `fit` chooses it, so that C means nothing

    def fit_rows(self, vectors: Vectors, labels: Labels, rows: Rows) -> "Pipeline":
        """vectors: of every clip."""
        return self.fit(in_blocks(vectors)[rows], labels.truth[rows], labels.units[rows])

    def finished(self, vectors: NDArray, labels: Labels, folds: int, seed: int) -> "Pipeline":
        """Return the probe that is scored on test, tuned as a layer is chosen."""
        train, validation = labels.labelled("train"), labels.labelled("validation")
        probe = self.fit_rows(vectors, labels, train)
        if not self.tune:
            return probe
        if len(validation):
            judges = [(probe, validation)]
        else:
            pairs, _ = cross_validation(labels, folds, seed)
            judges = [(self.fit_rows(vectors, labels, fit), held) for fit, held in pairs]
        if judges:
            judged = [(judge, _asked(vectors, held)) for judge, held in judges]
            rows = np.concatenate([held for _, held in judges])
            self.tune(probe, labels.truth[rows], judged)
        return probe


def _asked(vectors: Vectors, rows: Rows) -> Vectors:
    return mapped(lambda x: x.astype(np.float64), in_blocks(vectors)[rows])


def predict_rows(probe: "Pipeline", vectors: Vectors, rows: Rows) -> NDArray:
    """vectors: of every clip."""
    return joined(probe.predict, _asked(vectors, rows))


def fit_probe(vectors: Vectors, classes: NDArray, c: float) -> "Pipeline":
    from sklearn.pipeline import make_pipeline

    from atlas.analyses.logistic import Logistic

    scaler, x = standardised(vectors, np.float32)
    return make_pipeline(scaler, Logistic(C=c, max_iter=MAX_ITERATIONS).fit(x, classes))


def cross_validation(labels: Labels, folds: int, seed: int) -> tuple[list[tuple[Rows, Rows]], bool]:
    """Return the (fit, held) rows of each fold of train, and whether every class can fill them."""
    train = labels.labelled("train")
    units, valued = labels.units[train], labels.values is not None
    strata = labels.stratify(labels.truth[train], units) if valued else labels.classes[train]
    _, firsts, classes, sizes = np.unique(
        strata, return_index=True, return_inverse=True, return_counts=True
    )
    spreads = np.bincount(np.unique([classes, units], axis=1)[0])  # each class's count of units
    count = min(folds, sizes.max(), len(np.unique(units)))
    if count < 2 or not (valued or np.count_nonzero(spreads >= 2) >= 2):
        return [], False
    # Ties are broken by class number, and a class's name should not matter.
    fold_of = _deal(firsts[classes], units, count, seed)
    pairs = [(train[fold_of != fold], train[fold_of == fold]) for fold in range(count)]
    pairs = [(a, b) for a, b in pairs if len(b) and (valued or labels.differ(a))]
    if valued:  # the folds are scored together, so a rare tag need not be in each
        return pairs, len(train) >= FEWEST_IN_FOLD * folds
    return pairs, bool(pairs and sizes.min() >= folds and spreads.min() >= 2)


def _deal(classes: NDArray, units: NDArray, count: int, seed: int) -> NDArray[np.intp]:
    """Return each clip's fold. Units stay whole, and classes in proportion."""
    from sklearn.model_selection import StratifiedGroupKFold

    distinct, unit_of = np.unique(units, return_inverse=True)
    if len(distinct) > MOST_BALANCED:  # so many even out if dealt in turn, the rarest class first
        shuffled = np.random.default_rng(seed).permutation(len(distinct))[unit_of]
        order = np.lexsort([shuffled, classes, np.bincount(classes)[classes]])
        first_seen = np.unique(unit_of[order], return_index=True)[1]
        return first_seen.argsort().argsort()[unit_of] % count
    fold_of, splitter = (
        np.empty_like(unit_of),
        StratifiedGroupKFold(count, shuffle=True, random_state=seed),
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small classes
        for fold, (_, held) in enumerate(splitter.split(classes, classes, units)):
            fold_of[held] = fold
    return fold_of


@dataclass(frozen=True)
class _Fits:
    """The probes that one split needs."""

    pairs: list[tuple[Rows, Rows]]  # the rows to fit on, and the rows to predict
    validation: Rows
    test: Rows
    validated_by: str | None
    folds: int | None = None
    enough_labels: bool = True


def _plan_fits(labels: Labels, protocol: str, folds: int, seed: int) -> _Fits:
    train, validation, test = map(labels.labelled, ("train", "validation", "test"))
    last = train, np.union1d(validation, test)
    if protocol == "paper":
        return _Fits([last], test, test, "held-out clips")
    if len(validation):
        return _Fits([last], validation, test, "validation split")
    pairs, enough = cross_validation(labels, folds, seed)
    validation = np.sort(np.concatenate([validation, *(held for _, held in pairs)]))
    way = "cross-validation" if pairs else None
    return _Fits([*pairs, last], validation, test, way, len(pairs) or None, enough)


@contextmanager
def steady_fits() -> Iterator[None]:
    """Fit with one BLAS thread, which gives one result on any number of cores.

    scikit-learn warns of slow convergence and of tiny classes. The record reports both.
    """
    import_module("sklearn.linear_model")  # only libraries that are loaded can be limited
    with warnings.catch_warnings(action="ignore", category=UserWarning), threadpool_limits(1):
        yield


def probe_layers(
    read: Callable[[int], NDArray],
    count: int,
    design: Design,
    learner: Learner | None,
    *,
    folds: int,
    resamples: int,
    seed: int,
    threads: int = 1,
    progress: Callable[[float, float], None] | None = None,
) -> Probes:
    """Probe layers 0 to `count` - 1. `read` gives a layer's (clips, width) vectors."""
    if not (learner and len(design.main.labelled("train"))):
        return Probes(None, None, False, None, None, [], [], [])
    truth, units, measure = design.main.truth, design.main.units, learner.measure
    valued = design.main.values is not None
    # The main split comes last. But for protocol 'folds', it is also the one round.
    splits = [*design.rounds.values(), *([design.main] if design.protocol == "folds" else [])]
    plans = [_plan_fits(labels, design.protocol, folds, seed) for labels in splits]

    predictions = np.zeros((len(plans), count, *truth.shape), float if valued else truth.dtype)

    def predict(layer: int) -> bool:
        vectors, converged = in_blocks(read(layer), pool), True
        for plan, out in zip(plans, predictions[:, layer], strict=True):
            for fit, held in plan.pairs:
                if len(held):
                    probe = learner.fit_rows(vectors, design.main, fit)
                    out[held] = predict_rows(probe, vectors, held)
                    converged &= getattr(probe[-1], "converged_", True)
        return converged

    results = []
    with steady_fits(), ThreadPoolExecutor(threads) as pool:
        # The threads take a layer each. In a large corpus they share one, and take its blocks.
        for result in (map if len(truth) > LARGE else pool.map)(predict, range(count)):
            results.append(result)
            if progress:
                progress(len(results), count)

    def plain_scores(number: int, rows: Rows) -> list[float] | None:
        if not len(rows):
            return None
        predicted = predictions[number][:, rows]
        return measure(truth[rows], predicted, np.ones(len(rows))).tolist()

    main, (tested, round_of) = plans[-1], design.tested()
    on_test, rows = predictions[round_of, :, tested].swapaxes(0, 1), main.validation
    on_validation = truth[rows], predictions[-1][:, rows], units[rows]
    scorer = Scorer(design, measure, resamples, seed)
    constant = np.array([learner.baseline(truth[split.labelled("train")]) for split in splits])
    constant_score = luck = None
    if len(tested):
        constant_score = scorer.scores(constant[None, round_of]).scores[0]
        answered = truth[tested], on_test, units[tested]
        luck = guessing(*answered, measure, seed, round_of, design.protocol == "paper")
    return Probes(
        validated_by=main.validated_by,
        folds=main.folds,
        enough_labels=main.enough_labels,
        validation=score_layers(*on_validation, measure, resamples, seed) if len(rows) else None,
        test=scorer.scores(on_test) if len(tested) else None,
        unconverged=[layer for layer, converged in enumerate(results) if not converged],
        rounds=[
            Round(fold, p.enough_labels, plain_scores(n, p.validation), plain_scores(n, p.test))
            for n, (fold, p) in enumerate(zip(design.rounds, plans, strict=False))
        ],
        predictions=on_test.tolist(),
        constant_score=constant_score,
        guessing=luck,
    )

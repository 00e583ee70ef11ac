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
from atlas.analyses.protocols import Design, Labels, Rows, Scorer
from atlas.analyses.scores import Measure, Scores, score_layers

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from atlas.analyses.calibration import Forecasts
    from atlas.analyses.mixture import Loss

MAX_ITERATIONS = 5000
FEWEST_IN_FOLD = 4  # clips with numbers or tags, for cross-validation to choose a layer
Judged = list[tuple["Pipeline", NDArray]]  # probes, with vectors that they were not fitted on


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
    fit: Callable[[NDArray, NDArray, NDArray], "Pipeline"]
    baseline: Callable[[NDArray], object]  # from train's truth, the answer that needs no audio
    measure: Measure
    # Sets a fitted probe's temperature and thresholds, from validation clips and their truth.
    tune: Callable[["Pipeline", NDArray, Judged], None] | None = None
    # From a probe of values and its truth, what it minimised. A mixture of layers needs that.
    loss: Callable[["Pipeline", NDArray], "Loss"] | None = None
    # From a probe, vectors, their truth and a temperature. A probe of numbers has none.
    forecasts: Callable[["Pipeline", NDArray, NDArray, float], "Forecasts"] | None = None
    own_penalty: bool = False  # whether `fit` chooses it, so that C means nothing

    def fit_rows(self, vectors: NDArray, labels: Labels, rows: Rows) -> "Pipeline":
        """vectors: of every clip."""
        return self.fit(vectors[rows], labels.truth[rows], labels.units[rows])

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
            judged = [(judge, vectors[held].astype(np.float64)) for judge, held in judges]
            rows = np.concatenate([held for _, held in judges])
            self.tune(probe, labels.truth[rows], judged)
        return probe


def fit_probe(vectors: NDArray, classes: NDArray, c: float) -> "Pipeline":
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from atlas.analyses.logistic import Logistic

    probe = make_pipeline(StandardScaler(), Logistic(C=c, max_iter=MAX_ITERATIONS))
    return probe.fit(vectors.astype(np.float64), classes)


def cross_validation(labels: Labels, folds: int, seed: int) -> tuple[list[tuple[Rows, Rows]], bool]:
    """Return the (fit, held) rows of each fold of train, and whether every class can fill them."""
    from sklearn.model_selection import StratifiedGroupKFold

    train = labels.labelled("train")
    units, valued = labels.units[train], labels.values is not None
    strata = labels.stratify(labels.truth[train], units) if valued else labels.classes[train]
    _, firsts, classes, sizes = np.unique(
        strata, return_index=True, return_inverse=True, return_counts=True
    )
    spreads = np.bincount(np.unique([classes, units], axis=1)[0])  # each class's count of units
    count = min(folds, sizes.max(), len(set(units)))
    if count < 2 or not (valued or np.count_nonzero(spreads >= 2) >= 2):
        return [], False
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small classes
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        # The splitter breaks ties by class number, and a class's name should not matter.
        pairs = [(train[a], train[b]) for a, b in splitter.split(train, firsts[classes], units)]
    pairs = [(a, b) for a, b in pairs if len(b) and (valued or labels.differ(a))]
    if valued:  # the folds are scored together, so a rare tag need not be in each
        return pairs, len(train) >= FEWEST_IN_FOLD * folds
    return pairs, bool(pairs and sizes.min() >= folds and spreads.min() >= 2)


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

    def predict(layer: int) -> tuple[NDArray, bool]:
        vectors, converged = read(layer), True
        predicted = np.zeros((len(plans), *truth.shape), float if valued else truth.dtype)
        for plan, out in zip(plans, predicted, strict=True):
            for fit, held in plan.pairs:
                if len(held):
                    probe = learner.fit_rows(vectors, design.main, fit)
                    out[held] = probe.predict(vectors[held].astype(np.float64))
                    converged &= getattr(probe[-1], "converged_", True)
        return predicted, converged

    results = []
    with steady_fits(), ThreadPoolExecutor(threads) as pool:  # a thread for each layer
        for result in pool.map(predict, range(count)):
            results.append(result)
            if progress:
                progress(len(results), count)
    predictions = np.stack([predicted for predicted, _ in results], axis=1)  # plan, layer, clip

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
        unconverged=[layer for layer, (_, converged) in enumerate(results) if not converged],
        rounds=[
            Round(fold, p.enough_labels, plain_scores(n, p.validation), plain_scores(n, p.test))
            for n, (fold, p) in enumerate(zip(design.rounds, plans, strict=False))
        ],
        predictions=on_test.tolist(),
        constant_score=constant_score,
        guessing=luck,
    )

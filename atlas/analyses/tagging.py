"""One logistic probe for each tag."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from atlas.analyses.calibration import COLDEST, tag_temperature, temperature_of
from atlas.analyses.large import Vectors, joined, standardised
from atlas.analyses.logistic import Coordinates, Logistic, is_small
from atlas.analyses.probes import MAX_ITERATIONS, Judged
from atlas.analyses.ranking import USUAL_THRESHOLD, best_threshold

CERTAIN = 40.0  # the logit of a tag that every fitted clip has, and less that of one that none has
STEEPEST = 20.0  # the largest logit of a calibrated threshold. Probabilities round to 1 from 37.


class Logistics(BaseEstimator):
    """`predict` gives (clips, tags) probabilities, since those are what a layer is scored by."""

    def __init__(self, c: float) -> None:
        self.c = c

    def fit(self, x: Vectors, y: NDArray) -> Self:
        """x: (clips, width), standardised. y: (clips, tags) booleans."""
        self.coef_ = np.zeros((y.shape[1], x.shape[1]))
        self.intercept_ = np.where(y.any(axis=0), CERTAIN, -CERTAIN)
        self.thresholds_, self.converged_ = np.full(y.shape[1], USUAL_THRESHOLD), True
        self.untagged_ = int((~y.any(axis=1)).sum())
        shared = None if is_small(x) else Coordinates(x, self.c)
        for tag in np.flatnonzero(y.any(axis=0) & ~y.all(axis=0)):
            one = Logistic(C=self.c, max_iter=MAX_ITERATIONS).fit(x, y[:, tag], shared)
            self.coef_[tag], self.intercept_[tag] = one.coef_[0], one.intercept_[0]
            self.converged_ &= one.converged_
        return self

    def decision_function(self, x: NDArray) -> NDArray[np.float64]:
        return x @ self.coef_.T + self.intercept_

    def predict(self, x: NDArray) -> NDArray[np.float64]:
        return expit(self.decision_function(x))


def fit_tags(vectors: Vectors, tags: NDArray, c: float) -> Pipeline:
    scaler, x = standardised(vectors, np.float32)
    return make_pipeline(scaler, Logistics(c).fit(x, tags))


def tune_tags(probe: Pipeline, tags: NDArray, judged: Judged) -> None:
    """Set each tag's threshold, and one temperature for all. tags: of the judged clips."""
    model = probe[-1]
    logits = np.concatenate([joined(judge.decision_function, x) for judge, x in judged])
    answers = expit(logits)
    for tag in np.flatnonzero(model.coef_.any(axis=1)):
        model.thresholds_[tag] = best_threshold(tags[:, tag], answers[:, tag])
    coldest = np.clip(logit(model.thresholds_).max() / STEEPEST, COLDEST, 1)
    fitted = np.where(abs(logits) == CERTAIN, np.nan, logits)
    model.temperature_ = tag_temperature(fitted, tags, coldest)


def calibrated_thresholds(probe: Pipeline) -> NDArray[np.float64]:
    """Return those that give the same tags from the calibrated probabilities."""
    return expit(logit(probe[-1].thresholds_) / temperature_of(probe))

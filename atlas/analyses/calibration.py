"""A temperature for a probe's logits, and how far probabilities are from being right that often.

A temperature changes no ranking. The probe keeps it as `temperature_`, and its head folds it in.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp, softmax

from atlas.analyses.large import joined

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from atlas.analyses.probes import Judged

FEWEST_CLIPS = 20  # held out. With fewer, the temperature stays 1.
COLDEST, HOTTEST = 0.2, 50.0
BINS = 10
Forecasts = tuple[NDArray, NDArray]  # probabilities, and whether each came true


def temperature_of(probe: "Pipeline") -> float:
    return getattr(probe[-1], "temperature_", 1.0)


def class_temperature(logits: NDArray, truth: NDArray) -> float:
    """Return the one with the least log loss, on clips that the probe was not fitted on.

    logits: (clips, classes), -inf for a class that the probe did not know. truth: their columns.
    As in Platt's scaling, n clips show a certainty of at most (n + 1) / (n + 2). So clips that are
    all right do not drive the temperature to 0.
    """
    own = logits[np.arange(len(truth)), truth]
    logits, own = logits[np.isfinite(own)], own[np.isfinite(own)]
    if len(own) < FEWEST_CLIPS:
        return 1.0
    rival = np.where(logits == own[:, None], -np.inf, logits).max(axis=1)
    target = own + (np.where(np.isfinite(rival), rival, own) - own) / (len(own) + 2)
    return _least(lambda t: np.mean(logsumexp(logits / t, axis=1) - target / t))


def tag_temperature(logits: NDArray, truth: NDArray, coldest: float = COLDEST) -> float:
    """The same for (clips, tags) logits and booleans, with NaN for a tag that was not fitted."""
    known = ~np.isnan(logits)
    if known.any(axis=1).sum() < FEWEST_CLIPS:
        return 1.0
    z, target = logits[known], (truth[known] * known.sum() + 1.0) / (known.sum() + 2)
    return _least(lambda t: np.mean(np.logaddexp(0, z / t) - target * z / t), coldest)


def _least(loss: Callable[[float], float], coldest: float = COLDEST) -> float:
    bounds = np.log([coldest, HOTTEST])
    return float(np.exp(minimize_scalar(lambda x: loss(np.exp(x)), bounds=bounds).x))


def class_logits(probe: "Pipeline", vectors: NDArray, count: int) -> NDArray[np.float64]:
    """Return (clips, count) logits by class number, with -inf for a class that it does not know."""
    found, logits = probe.decision_function(vectors), np.full((len(vectors), count), -np.inf)
    logits[:, probe[-1].classes_] = np.c_[0 * found, found] if found.ndim == 1 else found
    return logits


def calibrate_classes(probe: "Pipeline", truth: NDArray, judged: "Judged") -> None:
    count = max(truth.max(), probe[-1].classes_.max()) + 1
    logits = np.concatenate([joined(partial(class_logits, p, count=count), x) for p, x in judged])
    probe[-1].temperature_ = class_temperature(logits, truth)


def class_forecasts(probe: "Pipeline", vectors: NDArray, truth: NDArray, t: float) -> Forecasts:
    """Of each clip's predicted class, at the temperature `t`."""
    logits = class_logits(probe, vectors, probe[-1].classes_.max() + 1)
    return softmax(logits / t, axis=1).max(axis=1), logits.argmax(axis=1) == truth


def tag_forecasts(probe: "Pipeline", vectors: NDArray, truth: NDArray, t: float) -> Forecasts:
    """Of every tag of each clip."""
    return expit(probe.decision_function(vectors) / t).ravel(), truth.ravel()


def calibration_error(probabilities: NDArray, happened: NDArray) -> float:
    """Return the expected calibration error, over bins of equal width."""
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    return float(abs(np.bincount(bins, probabilities - happened)).sum() / len(bins))

"""A head's temperature, and the distance of a clip from train."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from atlas.analyses.calibration import (
    FEWEST_CLIPS,
    calibration_error,
    class_temperature,
    tag_temperature,
    temperature_of,
)
from atlas.analyses.novelty import RIDGE, Novelty, fit_novelty
from atlas.analyses.protocols import Labels
from atlas.tasks import TASKS


@pytest.mark.parametrize("temperature", [0.5, 4])
def test_a_planted_temperature_is_found(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 3))
    classes = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    tags, given = rng.random(logits.shape) < expit(logits), temperature * logits
    found = class_temperature(given, classes), tag_temperature(given, tags)
    assert found == pytest.approx([temperature] * 2, rel=0.06)
    few = slice(FEWEST_CLIPS - 1)
    assert class_temperature(given[few], classes[few]) == 1
    assert tag_temperature(given[few], tags[few]) == 1


def test_clips_that_are_all_right_do_not_prove_certainty():
    found = class_temperature(np.tile([3.0, 0], (38, 1)), np.zeros(38, int))
    assert expit(3 / found) == pytest.approx(39 / 40, abs=1e-4)


def test_the_calibration_error_is_the_mean_gap_of_the_bins():
    said, happened = np.array([0.62, 0.68, 0.9, 1.0]), np.array([1, 0, 1, 1])
    assert calibration_error(said, happened) == pytest.approx((0.15 + 0.05) / 2)


@pytest.mark.parametrize("held", ["train", "validation"])
def test_a_probe_of_noise_loses_its_confidence_without_the_test_clips(held):
    rng, task = np.random.default_rng(0), TASKS["classify"]
    x, classes = rng.normal(size=(400, 40)), rng.integers(2, size=400)
    splits, learner = (
        np.repeat(["train", held, "test", "test"], 100),
        task.learner(task.metrics[0], 1),
    )
    probe, other = (
        learner.finished(x, Labels(y, splits, np.arange(400)), 5, 0)
        for y in (classes, np.where(splits == "test", 0, classes))
    )
    assert temperature_of(probe) == temperature_of(other)
    before, after = (
        calibration_error(*learner.forecasts(probe, x[200:], classes[200:], temperature))
        for temperature in (1, temperature_of(probe))
    )
    assert after < before / 2


def correlated(count):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(count, 8)) @ rng.normal(size=(8, 8)) + 50).astype(np.float32)


def test_novelty_is_a_mahalanobis_distance():
    train, new = np.split(correlated(60).astype(float), [50])
    covariance = np.cov(train.T, bias=True) + RIDGE * np.diag(train.var(axis=0))
    expected = cdist(new, [train.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(covariance))
    np.testing.assert_allclose(Novelty.around(train)(new), expected[:, 0], rtol=1e-4)


def test_one_clip_in_a_hundred_of_the_same_source_is_marked():
    x, (train, held, new) = correlated(15_000), np.split(np.arange(15_000), [2000, 5000])
    novelty = fit_novelty(x, train, [(train, held)])
    assert np.mean(novelty(x[new]) > 1) == pytest.approx(0.01, abs=0.005)
    assert (novelty(x[new] + 10 * x.std(axis=0)) > 1).all()
    assert fit_novelty(x, train, [(train, held[: FEWEST_CLIPS - 1])]) is None
    assert fit_novelty(0 * x, train, [(train, held)]) is None

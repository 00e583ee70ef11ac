import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from atlas.analyses import few_labels
from atlas.analyses.few_labels import RIDGE, LinearFit, draw_shots
from tests.analyses.planted import planted_layers

CLASSES = np.repeat([1, 4, 5], [4, 6, 10])


def planted(width, strength=0.4, seed=0):
    return planted_layers(CLASSES, [strength], [width], seed)[0].astype(float) + 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("width", [3, 19, 200])
def test_leave_one_out_equals_refitting_without_each_clip(width, seed):
    x = planted(width, width**-0.25, seed)
    ridge = Ridge(RIDGE)
    predicted = cross_val_predict(ridge, x, np.eye(6)[CLASSES][:, [1, 4, 5]], cv=LeaveOneOut())
    expected = np.mean(np.array([1, 4, 5])[predicted.argmax(axis=1)] == CLASSES)
    assert LinearFit(x, CLASSES).leave_one_out() == pytest.approx(expected)


@pytest.mark.parametrize("width", [3, 60])
def test_evidence_is_the_best_gaussian_log_density_of_the_centred_labels(width, monkeypatch):
    monkeypatch.setattr(few_labels, "RATIOS", np.logspace(-2, 2, 9))
    x = planted(width)
    basis = null_space(np.ones((1, 20))).T  # of the vectors that sum to zero
    gram = basis @ x @ x.T @ basis.T / width

    def density(kind, ratio):
        def loss(log_noise):
            covariance = np.exp(log_noise) * (np.eye(19) + ratio * gram)
            return -multivariate_normal(cov=covariance).logpdf(basis @ (kind == CLASSES))

        return -minimize_scalar(loss, bounds=(-15, 5)).fun / 19

    means = [np.mean([density(kind, ratio) for kind in (1, 4, 5)]) for ratio in few_labels.RATIOS]
    assert LinearFit(x, CLASSES).evidence() == pytest.approx(max(means))


@pytest.mark.parametrize("width", [5, 300])
def test_evidence_grows_with_the_signal(width):
    found = [LinearFit(planted(width, s), CLASSES).evidence() for s in (0, 0.5, 1, 2)]
    assert np.diff(found).min() > 0


def test_width_alone_earns_no_evidence():
    wide_noise, narrow_signal = planted(1000, 0), planted(5, 1)
    assert LinearFit(wide_noise, CLASSES).evidence() < LinearFit(narrow_signal, CLASSES).evidence()


@pytest.mark.parametrize("seed", range(10))
def test_draws_are_nested_and_spread_over_units(seed):
    rng = np.random.default_rng(seed)
    classes, units = rng.integers(-1, 4, size=50), rng.integers(6, size=50)
    smaller = set()
    for shots in (1, 3, 8, 50):
        rows = draw_shots(classes, units, shots, seed)
        assert smaller <= set(rows)
        assert len(set(rows)) == len(rows)
        assert (classes[rows] >= 0).all()
        for kind in range(4):
            drawn, offered = units[rows][classes[rows] == kind], units[classes == kind]
            assert len(drawn) == min(shots, len(offered))
            assert len(set(drawn)) == min(shots, len(set(offered)))
        smaller = set(rows)


def test_the_seed_decides_the_draw():
    draws = [draw_shots(CLASSES, np.arange(20), 2, seed).tolist() for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]

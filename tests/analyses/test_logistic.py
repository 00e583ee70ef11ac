import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from atlas.analyses.logistic import MANY_CLIPS, Logistic


def correlated(count, kinds, width=24, signal=0.6):
    """Classes of unequal size, in dimensions that are mixtures of a few strong ones."""
    rng = np.random.default_rng(0)
    classes = (rng.random(count) ** 2 * kinds).astype(int)
    x = rng.normal(size=(count, width)) + signal * rng.normal(size=(kinds, width))[classes]
    x = x / np.arange(1, width + 1) @ rng.normal(size=(width, width))
    return StandardScaler().fit_transform(x), 3 * classes + 1


def exact(x, y, c=1.0):
    return LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10).fit(x, y)


@pytest.mark.parametrize("c", [0.001, 1.0, 100.0])
@pytest.mark.parametrize("kinds", [2, 5])
def test_it_finds_the_minimum_that_newtons_method_finds(kinds, c):
    x, y = correlated(MANY_CLIPS, kinds, signal=0.4)
    found, expected = Logistic(C=c, max_iter=500).fit(x, y), exact(x, y, c)
    assert found.classes_.tolist() == expected.classes_.tolist()
    np.testing.assert_allclose(found.predict_proba(x), expected.predict_proba(x), atol=0.005)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=0.02 * abs(expected.coef_).max())


def test_it_takes_fewer_steps_than_plain_descent_and_stops_at_the_limit():
    x, y = correlated(MANY_CLIPS, 5)
    plain = LogisticRegression(max_iter=5000).fit(x, y)
    assert Logistic(max_iter=500).fit(x, y).n_iter_[0] < plain.n_iter_[0] / 2
    stopped = Logistic(max_iter=3).fit(x, y)
    assert (stopped.n_iter_.tolist(), stopped.converged_) == ([3], False)


def test_a_search_that_gives_up_early_has_not_converged(monkeypatch):
    def giving_up(*given, options, **others):
        return minimize(*given, options=options | {"maxfun": 2}, **others)

    x, y = correlated(MANY_CLIPS, 5)
    assert Logistic(max_iter=500).fit(x, y).converged_
    monkeypatch.setattr("atlas.analyses.logistic.minimize", giving_up)
    assert not Logistic(max_iter=500).fit(x, y).converged_


@pytest.mark.parametrize("kinds", [2, 3])
def test_more_dimensions_than_clips_give_the_same_minimum(kinds, monkeypatch):
    monkeypatch.setattr("atlas.analyses.logistic.WIDEST_LAYER", 100)
    x, y = correlated(200, kinds, width=150, signal=0.2)
    rows = np.arange(100) % 90  # some clips are copies
    found, expected = Logistic(max_iter=500).fit(x[rows], y[rows]), exact(x[rows], y[rows])
    assert found.converged_
    np.testing.assert_allclose(found.predict_proba(x), expected.predict_proba(x), atol=0.01)


@pytest.mark.parametrize("c", [1.0, 1e9])
def test_repeated_and_constant_dimensions_and_separable_classes_do_no_harm(c):
    x, y = correlated(MANY_CLIPS, 3, signal=5)
    x = np.hstack([x, x, np.zeros((len(x), 2))])
    found = Logistic(C=c, max_iter=500).fit(x, y)
    assert found.score(x, y) == 1
    assert not found.coef_[:, -2:].any()


def test_a_layer_that_never_varies_gives_each_class_its_share():
    x, y = correlated(MANY_CLIPS, 4)
    shares = np.unique(y, return_counts=True)[1] / len(y)
    assert Logistic().fit(0 * x, y).predict_proba(x[:1])[0] == pytest.approx(shares, abs=1e-3)


def test_a_small_corpus_gets_scikit_learns_own_fit():
    x, y = correlated(MANY_CLIPS - 1, 3)
    own, plain = (model(max_iter=500).fit(x, y) for model in (Logistic, LogisticRegression))
    np.testing.assert_array_equal(own.coef_, plain.coef_)

"""A corpus that is worked on in blocks gets the answers that whole arrays give, in less memory."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

from atlas.analyses import large, probes
from atlas.analyses.few_labels import LinearFit
from atlas.analyses.geometry import measure_geometry
from atlas.analyses.large import Large, in_blocks, standardised
from atlas.analyses.probes import cross_validation, fit_probe, predict_rows
from atlas.analyses.protocols import Labels
from atlas.analyses.ridge import PENALTIES, fit_ridge
from atlas.analyses.tagging import fit_tags

COUNT, RNG = 1500, np.random.default_rng(0)
CLASSES, ROWS = (RNG.random(COUNT) ** 2 * 4).astype(int), np.arange(COUNT)
# Far from the origin, on unlike scales, and with a dimension that never varies.
X = RNG.normal(size=(COUNT, 12)) + 0.4 * RNG.normal(size=(4, 12))[CLASSES]
X = np.c_[(X @ RNG.normal(size=(12, 12)) + 500) * np.logspace(-2, 2, 12), np.full(COUNT, 0.1)]
X = X.astype(np.float32)
STANDARD = StandardScaler().fit_transform(X.astype(np.float64))


@pytest.fixture
def blocks(monkeypatch):
    monkeypatch.setattr(large, "LARGE", 1200)
    monkeypatch.setattr(large, "BLOCK_VALUES", 13 * 97)
    assert isinstance(in_blocks(X), Large)


def exact(y):
    return LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(STANDARD, y)


def test_probes_are_scikit_learns_with_any_number_of_threads(blocks):
    probe = fit_probe(X, CLASSES, 1.0)
    expected = exact(CLASSES).predict_proba(STANDARD)
    np.testing.assert_allclose(probe.predict_proba(X.astype(float)), expected, atol=0.005)
    with ThreadPoolExecutor(3) as pool:
        shared = fit_probe(in_blocks(X, pool), CLASSES, 1.0)
        answers = predict_rows(shared, in_blocks(X, pool), ROWS[::-1])
    np.testing.assert_array_equal(shared[-1].coef_, probe[-1].coef_)
    np.testing.assert_array_equal(answers, probe.predict(X[::-1].astype(float)))
    tags = np.c_[CLASSES == 0, CLASSES % 2 == 1]
    expected = np.array([exact(tag).predict_proba(STANDARD)[:, 1] for tag in tags.T]).T
    np.testing.assert_allclose(predict_rows(fit_tags(X, tags, 1.0), X, ROWS), expected, atol=0.005)


@pytest.mark.parametrize("grouped", [False, True])
def test_ridge_is_scikit_learns(blocks, grouped):
    y = STANDARD[:, 0] + np.random.default_rng(1).normal(size=COUNT) * 4
    units = np.digitize(ROWS, [1, 4, 100, 300]) if grouped else ROWS  # from 1 clip to 1200
    alpha = RidgeCV(PENALTIES).fit(STANDARD, y).alpha_
    if grouped:
        how = {"groups": units, "cv": LeaveOneGroupOut()}
        held = [cross_val_predict(Ridge(one), STANDARD, y, **how) for one in PENALTIES]
        alpha = PENALTIES[((held - y) ** 2).sum(axis=1).argmin()]
    expected = Ridge(alpha).fit(STANDARD, y).predict(STANDARD)
    np.testing.assert_allclose(predict_rows(fit_ridge(X, y, units), X, ROWS), expected, atol=1e-6)


def test_geometry_and_evidence_are_those_of_whole_arrays(request):
    def figures():
        x = standardised(X)[1]
        of_classes, of_numbers = LinearFit(x, CLASSES), LinearFit(x, CLASSES, CLASSES**2)
        shape = np.ravel([*vars(measure_geometry([X, X[:, :5], 0 * X], 2)).values()])
        return [*shape, of_classes.evidence(), of_classes.leave_one_out(), of_numbers.evidence()]

    whole = figures()
    request.getfixturevalue("blocks")
    assert figures() == pytest.approx(whole, abs=1e-9)


def test_nothing_copies_a_large_layer(monkeypatch):
    monkeypatch.setattr(large, "BLOCK_VALUES", 2**14)
    rows = np.arange(2 * large.LARGE)
    x, classes = RNG.standard_normal((len(rows), 128), np.float32), rows % 3
    tracemalloc.start()
    try:
        predict_rows(fit_probe(x, classes, 1.0), x, rows)
        fit_ridge(x, classes * 1.0, rows)
        measure_geometry([x], 2)
        LinearFit(standardised(x)[1], classes).leave_one_out()
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 2
    finally:
        tracemalloc.stop()


def test_very_many_groups_are_dealt_whole_and_in_proportion(monkeypatch):
    monkeypatch.setattr(probes, "MOST_BALANCED", 100)
    units = ROWS % 700
    classes = np.where(units < 5, 3, units % 3)
    pairs, enough = cross_validation(Labels(classes, np.full(COUNT, "train"), units), 5, 0)
    assert enough
    assert sorted(np.concatenate([held for _, held in pairs])) == [*ROWS]
    for fit, held in pairs:
        assert not set(units[fit]) & set(units[held])
        assert 3 in classes[held]
        assert np.bincount(classes[held])[:3] == pytest.approx([100] * 3, abs=30)

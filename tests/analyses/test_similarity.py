import numpy as np
import pytest
from scipy.stats import ortho_group

from atlas.analyses import similarity
from atlas.analyses.similarity import cka, correlation, profile_similarity, velocity


def hsic(x, y):
    """The unbiased estimator as Song and others wrote it."""
    n, (a, b) = len(x), (z @ z.T - np.diag((z**2).sum(axis=1)) for z in (x, y))
    whole = np.trace(a @ b) + a.sum() * b.sum() / ((n - 1) * (n - 2)) - 2 * (a @ b).sum() / (n - 2)
    return whole / (n * (n - 3))


def test_cka_equals_the_textbook_estimator_for_unequal_widths(monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK", 100)
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(30, 3))
    layers = [shared @ rng.normal(size=(3, d)) + rng.normal(2, size=(30, d)) for d in (4, 50, 9)]
    expected = [[hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y)) for y in layers] for x in layers]
    assert cka(layers) == pytest.approx(np.array(expected), abs=1e-6)
    assert velocity(cka(layers)) == pytest.approx(
        [1 - expected[0][1], 1 - expected[1][2]], abs=1e-6
    )


def test_a_turned_layer_is_alike_and_wide_noise_is_not():
    x, unrelated = np.random.default_rng(0).normal(size=(2, 60, 400))
    turned = 1e-4 * x @ ortho_group.rvs(400, random_state=0) + 5
    found = cka([x, turned, unrelated, np.full((60, 3), 0.1, np.float32)])[0]
    assert found[1] == pytest.approx(1)
    assert abs(found[2]) < 0.1  # the biased estimator gives 0.87
    assert np.isnan(found[3])


def test_profiles_are_compared_on_normalised_depth():
    tent = [0, 1, 2, 3, 2, 1, 0]
    assert profile_similarity([5, 9, 5], tent) == pytest.approx(1)
    assert profile_similarity(tent, [9, 5, 9]) == pytest.approx(-1)
    assert profile_similarity([1, 2], tent) is None
    assert profile_similarity([1, None, 2], tent) is None
    assert correlation([1, 1, 1], [1, 2, 3]) is None

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cosine
from scipy.stats import ortho_group
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

from atlas.analyses.geometry import isotropy, measure_geometry, min_max


def skewed(clips, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(clips, width)) * rng.gamma(1, size=width) + rng.normal(size=width)


@pytest.mark.parametrize("clips", [8, 40], ids=["few clips", "many clips"])
def test_geometry_equals_the_formulas_written_out(clips):
    layers = [skewed(clips, width, width).astype(np.float32) for width in (5, 12, 30)]
    exact = [x.astype(np.float64) for x in layers]
    ratios = [np.trace(np.cov(x.T)) ** 2 / np.linalg.norm(np.cov(x.T)) ** 2 for x in exact]
    spreads = [1 - abs(np.mean([1 - cosine(*pair) for pair in combinations(x, 2)])) for x in exact]
    shares = [PCA(3).fit(x).explained_variance_ratio_.sum() for x in exact]

    found = measure_geometry(layers, 3)
    assert found.participation_ratio == pytest.approx(ratios)
    assert found.isotropy == pytest.approx(spreads)
    assert found.concentration == pytest.approx(shares)
    assert found.geometry_score == pytest.approx((minmax_scale(ratios) + minmax_scale(spreads)) / 2)


def test_participation_ratio_counts_equal_axes():
    axes = np.eye(10)[:4]
    found = measure_geometry([np.vstack([axes, -axes]) + 7], 1)
    assert found.participation_ratio == pytest.approx([4])
    assert found.concentration == pytest.approx([1 / 4])


def test_isotropy_takes_the_size_of_a_negative_mean_cosine():
    assert isotropy(np.array([[1.0, 0], [-2, 0]])) == pytest.approx(0)


def test_a_row_of_zeros_is_at_right_angles_to_the_rest():
    assert isotropy(np.array([[1.0, 0], [3, 0], [0, 0]])) == pytest.approx(1 - 1 / 3)


def test_a_large_offset_changes_isotropy_alone():
    x = skewed(50, 8)
    found = measure_geometry([x.astype(np.float32), (x + 1000).astype(np.float32)], 2)
    assert found.participation_ratio[1] == pytest.approx(found.participation_ratio[0], rel=1e-4)
    assert 0 < found.isotropy[1] < 1e-4 < found.isotropy[0]


@pytest.mark.parametrize("seed", range(10))
def test_geometry_is_bounded_and_blind_to_rotation_and_scale(seed):
    clips, width = np.random.default_rng(seed).integers(3, 25, size=2)
    x = skewed(clips, width, seed)
    found = measure_geometry([x, 37 * x @ ortho_group.rvs(width, random_state=seed)], 2)
    assert 1 <= found.participation_ratio[0] <= min(clips - 1, width)
    assert 0 <= found.isotropy[0] <= 1
    for first, second in (found.participation_ratio, found.isotropy, found.concentration):
        assert first == pytest.approx(second)
    assert found.geometry_score == [0, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_layer_is_last_by_every_measure(dtype):
    found = measure_geometry([np.full((7, 4), 0.1, dtype), skewed(7, 4)], 2)
    assert found.participation_ratio[0] == found.concentration[0] == 0
    assert found.geometry_score == [0, 1]


def test_min_max_does_not_magnify_rounding():
    assert min_max([0.3, 0.1 + 0.2]).tolist() == [0, 0]

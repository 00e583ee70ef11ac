import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from atlas.analyses.geometry import participation_ratio, variance_shares
from atlas.analyses.separability import (
    alignment,
    fisher_signal,
    measure_separability,
    proxy_units,
    target_subspace,
)
from tests.analyses.planted import planted_layers

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)
CASES = given(st.integers(0, 10**6), st.integers(2, 40), st.floats(1e-3, 10))


def random_case(seed, width):
    rng = np.random.default_rng(seed)
    classes = np.r_[0, 1, 2, rng.integers(3, size=22)]
    (x,) = planted_layers(classes, [rng.uniform(0, 3)], [width], seed)
    return x * rng.lognormal(size=width), classes


def scatters(x, classes):
    parts = [x[classes == kind] for kind in set(classes)]
    within = sum(len(part) * np.cov(part.T, bias=True) for part in parts) / len(x)
    return within, np.cov(x.T, bias=True) - within


@SEEDED
@CASES
def test_fisher_equals_its_formula_and_obeys_the_geometry_bounds(seed, width, ridge):
    x, classes = random_case(seed, width)
    within, between = scatters(x, classes)
    tau = ridge * x.var(axis=0).mean() * np.eye(width)
    found = fisher_signal(x, classes, ridge)
    assert found == pytest.approx(np.trace(np.linalg.inv(within + tau) @ between), rel=1e-6)

    # The within-class scatter is at most the total, so both bounds hold with gamma = 1.
    variances = variance_shares(x)[:width] * x.var(axis=0).sum()
    variances = np.pad(variances, (0, width - len(variances))) + tau[0, 0]
    floor = np.trace(between) / variances.sum() * (1 - 1e-9)
    assert found >= np.sqrt(participation_ratio(variances / variances.sum())) * floor
    assert found >= (1 + (width - 1) * variances.min() / variances.max()) * floor


@SEEDED
@CASES
def test_alignment_bounds_the_fisher_signal_inside_the_subspace(seed, width, ridge):
    x, classes = random_case(seed, width)
    subspace = target_subspace(x, np.arange(len(x)) % 4)
    projected, share = x @ subspace.T, alignment(x, classes, subspace)
    noise = np.linalg.eigvalsh(scatters(projected, classes)[0]).max()
    tau = ridge * projected.var(axis=0).mean()
    bound = share * np.trace(scatters(x, classes)[1]) / (noise + tau)
    assert 0 <= share <= 1 + 1e-9
    assert fisher_signal(projected, classes, ridge) >= bound * (1 - 1e-9)


def test_planted_alignment():
    # The targets differ along the first axis. The classes differ by 3 along it, and 4 across it.
    targets, classes = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    x = np.outer(targets, [7, 0, 0]) + np.outer(classes, [3, 4, 0])
    assert alignment(x, classes, target_subspace(x, targets)) == pytest.approx(9 / 25)


def test_chance_levels_tell_signal_from_noise():
    classes = np.arange(300) % 3
    layers = [*planted_layers(classes, [0, 2], [20, 20]), np.ones((300, 4), np.float32)]
    units = proxy_units(layers[1], 3, 0)
    assert adjusted_rand_score(classes, units) == 1
    noise, signal, constant = measure_separability(layers, classes, units, 0.1, 0)
    assert noise.fisher == pytest.approx(noise.fisher_chance, rel=0.5)
    assert signal.fisher > 100 * signal.fisher_chance
    assert signal.alignment == pytest.approx(1)
    assert signal.alignment_chance < 0.8
    assert (constant.fisher, constant.alignment) == (0, None)


@pytest.mark.parametrize("meaningless", ["labels", "targets"])
def test_alignment_is_at_chance_when_either_side_means_nothing(meaningless):
    rng, kinds = np.random.default_rng(0), np.arange(400) % 8
    layers, excesses = planted_layers(kinds, [1], [100]), []
    for seed in range(10):
        sides = kinds, rng.permutation(kinds)
        classes, targets = sides[::-1] if meaningless == "labels" else sides
        (row,) = measure_separability(layers, classes, targets, 0.1, seed)
        excesses.append(row.alignment - row.alignment_chance)
    assert np.mean(excesses) == pytest.approx(0, abs=0.04)


@pytest.mark.filterwarnings("error")
def test_a_constant_last_layer_gives_no_units_and_so_no_alignment():
    units = proxy_units(np.full((20, 4), 0.1, np.float32), 4, 0)
    layers = [np.random.default_rng(0).normal(size=(20, 4))]
    (row,) = measure_separability(layers, np.arange(20) % 2, units, 0.1, 0)
    assert (len(set(units)), row.alignment, row.alignment_chance) == (1, None, None)

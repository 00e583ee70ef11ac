import numpy as np

from atlas.analyses import picking
from atlas.analyses.picking import pick_clips, share_for_test


def clusters(sizes, width=24):
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    return 4 * rng.normal(size=(len(sizes), width))[truth] + rng.normal(
        size=(len(truth), width)
    ), truth


def test_the_first_picks_reach_every_cluster():
    x, truth = clusters([200, 100, 50, 20, 10, 10])
    assert set(truth[pick_clips(x, np.full(390, -1), np.ones(390, bool), 8)]) == set(range(6))


def test_each_pick_leaves_the_least_variance():
    """The oracle tries every clip, with a Gaussian process's own formula."""
    x, _ = clusters([10, 10, 10], 8)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    z /= np.linalg.norm(z, axis=1, keepdims=True)

    def left(rows):
        k, noise = z @ z[rows].T, picking.NOISE * np.eye(len(rows))
        return -np.trace(k @ np.linalg.solve(k[rows] + noise, k.T))

    rows = [0, 1]
    for _ in range(5):
        rows.append(min(set(range(30)) - set(rows), key=lambda row: left([*rows, row])))
    free = np.arange(30) > 1
    assert pick_clips(x, np.where(free, -1, 0), free, 5).tolist() == rows[2:]


def test_later_picks_lean_to_the_border_and_to_a_rare_class(monkeypatch):
    monkeypatch.setattr(picking, "POOL", 400)  # so that most clips are no candidates
    x = np.random.default_rng(0).normal(size=(5000, 8))
    free = np.arange(5000) >= 200

    def picked(truth):
        return pick_clips(x, np.where(free, -1, truth), free, 30)

    assert np.abs(x[picked(x[:, 0] > 0), 0]).mean() < 0.3  # of random clips, 0.8
    truth = np.where(x[:, 1] > 2, 2, x[:, 0] > 0)
    assert np.mean(truth[picked(truth)] == 2) > 10 * np.mean(truth == 2)


def test_test_is_brought_to_its_share():
    shares = [share_for_test(50, *have, 0.2) for have in [(0, 0), (40, 10), (900, 0), (0, 900)]]
    assert shares == [10, 10, 25, 0]

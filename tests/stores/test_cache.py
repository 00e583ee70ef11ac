from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from atlas.files import fingerprint
from atlas.stores import cache
from atlas.stores.cache import ClipCache

IDENTITY = {"weights": "abc", "dtype": "float32"}
KEYS = [fingerprint(n) for n in range(10)]
LAYERS = [np.random.default_rng(w).normal(size=(10, w)).astype(np.float32) for w in (3, 7)]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(cache, "PART_CLIPS", 4)


def results(rows):
    return ((KEYS[row], [x[row] for x in LAYERS]) for row in rows)


def reopen(root, identity=IDENTITY):
    return ClipCache(root, identity, KEYS)


def held(opened):
    """Return the rows in a cache, once their vectors have proved right."""
    rows = [row for row, key in enumerate(KEYS) if key in opened]
    if rows:
        for found, x in zip(opened.layers([KEYS[row] for row in rows]), LAYERS, strict=True):
            np.testing.assert_array_equal(found, x[rows], strict=True)
    return rows


def parts(root):
    return sorted(root.glob("*/part-*"))


def test_vectors_come_from_several_parts_in_the_order_asked(tmp_path):
    first = reopen(tmp_path)
    first.add(results(range(10)))
    assert len(parts(tmp_path)) == 3
    rows = [9, 0, 5, 0, 3]
    for opened in (first, reopen(tmp_path)):
        found = opened.layers([KEYS[row] for row in rows])
        assert [x.tolist() for x in found] == [x[rows].tolist() for x in LAYERS]


def test_jobs_share_a_cache_and_leave_earlier_parts_alone(tmp_path):
    first, second = reopen(tmp_path), reopen(tmp_path)
    first.add(results([0, 1, 2]))
    before = {part: part.read_bytes() for part in parts(tmp_path)}
    second.add(results([2, 7]))
    assert held(reopen(tmp_path)) == [0, 1, 2, 7]
    assert {part: part.read_bytes() for part in before} == before


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[:-9], id="cut short"),
        pytest.param(lambda data: data.replace(b"sha256", b"sha257"), id="header"),
        pytest.param(lambda data: data.replace(LAYERS[1][1].tobytes(), bytes(28)), id="a vector"),
    ],
)
def test_a_damaged_part_loses_its_own_clips_until_they_are_added_again(tmp_path, damage):
    reopen(tmp_path).add(results(range(4)))
    [part] = parts(tmp_path)
    reopen(tmp_path).add(results([4, 5]))
    part.write_bytes(damage(part.read_bytes()))
    opened = reopen(tmp_path)
    assert held(opened) == [4, 5]
    opened.add(results(range(4)))
    assert held(reopen(tmp_path)) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_results_before_an_interruption_are_kept(tmp_path, error):
    def interrupted():
        yield from results(range(6))
        raise error

    with pytest.raises(error):
        reopen(tmp_path).add(interrupted())
    assert held(reopen(tmp_path)) == [0, 1, 2, 3, 4, 5]


def test_slow_results_reach_the_disk_before_a_part_is_full(tmp_path, monkeypatch):
    clock = count(step=cache.PART_SECONDS + 1)
    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=clock.__next__))
    seen = []

    def watched():
        for result in results(range(3)):
            yield result
            seen.append(held(reopen(tmp_path)))

    reopen(tmp_path).add(watched())
    assert seen == [[0], [0, 1], [0, 1, 2]]


def test_another_identity_is_another_cache(tmp_path):
    reopen(tmp_path).add(results([0]))
    assert held(reopen(tmp_path, IDENTITY | {"dtype": "bfloat16"})) == []
    assert held(reopen(tmp_path, dict(reversed(IDENTITY.items())))) == [0]

from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlas.corpora.splits import hold_out, link_units

ROWS = st.lists(
    st.tuples(
        st.sampled_from(["", "a", "b", "c"]),
        st.sampled_from(["", "", "", *"pqrstuvw"]),
        st.integers(0, 200).map(str),
    ),
    min_size=1,
    max_size=60,
)


def split(rows, seed=0, fraction=0.2):
    """rows: (label, group, sound)."""
    labels, groups, sounds = zip(*rows, strict=True)
    return hold_out(labels, link_units(groups, sounds, seed), fraction)


def loose(sizes):
    return [(label, "", f"{label}{n}") for label, size in sizes.items() for n in range(size)]


def held(rows, **options):
    return {row for row, side in zip(rows, split(rows, **options), strict=True) if side == "test"}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(rows=ROWS, seed=st.integers(0, 9), fraction=st.floats(0.05, 0.95), data=st.data())
def test_nothing_leaks_and_order_changes_nothing(rows, seed, fraction, data):
    sides = split(rows, seed, fraction)
    train, test = (
        [row for row, side in zip(rows, sides, strict=True) if side == name]
        for name in ("train", "test")
    )
    assert {row[0] for row in train} == {row[0] for row in rows}
    assert {row[1] for row in train} & {row[1] for row in test} <= {""}
    assert not {row[2] for row in train} & {row[2] for row in test}
    order = data.draw(st.permutations(range(len(rows))))
    assert split([rows[n] for n in order], seed, fraction) == [sides[n] for n in order]


@pytest.mark.parametrize(("fraction", "shares"), [(0.2, [20, 4, 2, 8]), (0.5, [50, 10, 5, 20])])
def test_each_class_and_the_unlabelled_give_their_share(fraction, shares):
    sizes = {"a": 100, "b": 20, "c": 10, "": 40}
    test = held(loose(sizes), fraction=fraction)
    assert Counter(row[0] for row in test) == dict(zip(sizes, shares, strict=True))


def test_the_seed_decides():
    rows = loose({"a": 50, "b": 50})
    assert held(rows, seed=1) == held(rows, seed=1) != held(rows, seed=2)


def test_an_added_clip_moves_at_most_one_other():
    assert len(held(loose({"a": 50, "b": 50})) - held(loose({"a": 51, "b": 50}))) <= 1


@pytest.mark.parametrize(("speakers", "in_test"), [(20, 4), (5, 1), (2, 1), (1, 0)])
def test_speakers_are_held_out_whole(speakers, in_test):
    takes = product("ab", map(str, range(speakers)), "xyz")
    test = held([(label, who, label + who + take) for label, who, take in takes])
    assert len({row[1] for row in test}) == in_test
    assert len(test) == 6 * in_test


def test_identical_audio_joins_two_groups():
    units = link_units(["p", "p", "q", "q", "r", ""], ["1", "2", "2", "3", "4", "5"], seed=0)
    assert len(set(units[:4])) == 1
    assert len(set(units)) == 3

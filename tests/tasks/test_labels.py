"""From the cells of a table to a task, its labels and its splits."""

from pathlib import Path

import numpy as np
import pytest

from atlas.corpora.listing import Entry, Listing
from atlas.corpora.splits import Splitting
from atlas.errors import InputError
from atlas.tasks import TASKS
from atlas.tasks.choosing import with_task

FRACTIONS = [f"{n}.5" for n in range(8)]


def listed(labels, task=None, heading=None, labels_from="table"):
    entries = [Entry(f"{n}.wav", Path(f"{n}.wav"), label) for n, label in enumerate(labels)]
    return with_task(Listing("t.csv", "table", entries, labels_from=labels_from), heading, task)


def labels_of(listing):
    return [entry.label for entry in listing.entries]


def checks_of(warnings):
    return [text.check for text in warnings]


def split(task, labels, units=None, given=(), seed=0):
    """Return whether each clip is in test, and the checks that were raised."""
    count, listing = len(labels), listed(map(str, labels), task)
    order = np.random.default_rng(seed).permutation(count)
    units = order[np.arange(count) if units is None else units].tolist()
    corpus = Splitting(listing.entries, list(given), [""] * count, units, 0.2, seed)
    splits, warnings = TASKS[task].split(corpus)
    return np.array(splits) == "test", checks_of(warnings)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ([*FRACTIONS, "", "3"], "regress"),
        ([x.replace(".", ",") for x in FRACTIONS], "regress"),
        ([str(n / 8) for n in range(8, 41)] * 9, "regress"),
        (["dog;rain", "dog", ""], "tag"),
        (["dog | rain", "rain|wind"], "tag"),
        (["['a']", '["b", "c"]'], "tag"),
        (["0;1;1", "1;0;0", "1;1;0"], "tag"),
    ],
)
def test_labels_that_can_mean_one_task_choose_it(labels, task):
    found = listed(labels)
    assert (found.task, checks_of(found.warnings)) == (task, ["task_chosen"])
    assert listed(labels, task).warnings == listed(labels, "classify").warnings == []


@pytest.mark.parametrize(
    ("labels", "heading", "check", "option"),
    [
        (["3.7", "4", "-0.25", ""], None, "measurements_as_classes", "regress"),
        (["3,7", "4,1"], None, "measurements_as_classes", "regress"),
        (["3.7 kg", "1e-3"], None, "measurements_as_classes", "regress"),
        (["$3.70", "3.7 years"], None, "measurements_as_classes", "regress"),
        ([str(n) for n in range(20, 35)], "Age", "column_of_measurements", "regress"),
        (["1", "2", "3", "4", "5"], None, "whole_numbers_as_classes", "regress"),
        (["0", "1", "2", "3", "4"], None, "whole_numbers_as_classes", "regress"),
        (["0", "1", "2"], "rating", "whole_numbers_as_classes", "regress"),
        (["dog;rain", "cat"], None, "lists_as_classes", "tag"),
        (["male|happy", "male|sad", "female|sad"], None, "lists_as_classes", "tag"),
        (["dog,rain", "cat"], None, "lists_as_classes", "tag"),
        (["dog, rain", "dog", "Chuckle, chortle"], None, "lists_as_classes", "tag"),
        (["dog, rain", "rain, wind"], None, "lists_as_classes", "tag"),
        (["dog+rain", "dog", "rain"], None, "lists_as_classes", "tag"),
        (["dog/rain", "cat/rain", "dog/cat"], None, "lists_as_classes", "tag"),
    ],
)
def test_labels_that_could_mean_several_stay_classes(labels, heading, check, option):
    found = listed(labels * 2, heading=heading)
    assert (found.task, checks_of(found.warnings)) == ("classify", [check])
    assert f"--task {option}" in found.warnings[0]
    assert listed(labels * 2, "classify", heading).warnings == []


@pytest.mark.parametrize(
    ("labels", "where"),
    [
        (["Chuckle, chortle", "Inside, small room", "Inside, public space", "Speech"], {}),
        ([str(n) for n in range(50)], {}),
        (["1", "2"], {}),
        (["0", "1", "2"], {"labels_from": "program"}),
        (["3", "7", "19"], {"heading": "class_id"}),
        (["19", "26", "27"], {"labels_from": "folders"}),
        (["rock", "pop", "pop rock"], {}),
        (["R&B", "rock &amp; roll", "roll", "pop/rock", "[noise]", "1,000 Hz tone", "v1.5"], {}),
    ],
)
def test_fair_classes_raise_nothing(labels, where):
    found = listed(labels * 2, **where)
    assert (found.task, found.warnings) == ("classify", [])


@pytest.mark.parametrize(
    "cells",
    [
        ["b;a", "a", "none", ""],
        ["b | a |", "a;a", "None", ""],
        ["b,a", "a", "none", ""],
        ["b, a", "a;", "none", ""],
        ["['b', 'a']", '["\\u0061"]', "[]", ""],
        ["['b' 'a']", "('a',)", "['none']", ""],
        ["[b, a]", "[a]", "[]", ""],
    ],
)
def test_tags_are_read_however_they_are_written(cells):
    assert labels_of(listed(cells, "tag")) == ["a;b", "a", "none", ""]


def test_a_row_of_marks_names_its_tags_by_place():
    assert labels_of(listed(["[1, 0, 1]", "[0 0 0]", "0,1,0"], "tag"))[:2] == ["0;2", "none"]


def test_a_comma_beside_other_marks_is_part_of_a_name():
    found = listed(["Chuckle, chortle;R &amp; B", "Chuckle, chortle"], "tag")
    names, _ = TASKS["tag"].values(labels_of(found))
    assert names == ["Chuckle, chortle", "R &amp; B"]
    assert checks_of(found.warnings) == ["commas_kept_in_tags"]


def test_odd_tags_are_named():
    found = listed(["Dog;rain", "dog", "NA"], "tag")
    assert checks_of(found.warnings) == ["labels_typed_twice", "placeholder_labels"]
    with pytest.raises(InputError, match=r"0\.wav has the tag 'dog' beside 'none'"):
        listed(["dog;none"], "tag")


def test_the_rows_of_a_clip_are_joined():
    rows = [Entry("a", Path("a"), "x"), Entry("b", Path("b"), "x"), Entry("a", Path("a"), "y")]
    assert labels_of(with_task(Listing("t", "table", rows), None, "tag")) == ["x;y", "x"]
    rows += [Entry("a", Path("a"), "z", split=side) for side in ("train", "test")]
    with pytest.raises(InputError, match="rows of a differ in their split"):
        with_task(Listing("t", "table", rows), None, "tag")


def test_an_annotated_recording_has_its_events_classes():
    events = [
        Entry(f"a#t={n},9", Path("a"), x, start=n, end=9) for n, x in enumerate(["y", "x, z"])
    ]
    others = [Entry("b", Path("b"), "none"), Entry("c", Path("c"))]
    listing = Listing("t", "Raven", events, eventless=others, labels_from="annotations")
    found = with_task(listing, None, "tag")
    assert found.entries == [Entry("a", Path("a"), "x, z;y"), *others]
    assert found.warnings == []


def test_labelled_spans_are_clips_unless_their_source_says_that_they_are_events():
    spans = [Entry(f"a#t={n}", Path("a"), x, start=n, end=n + 1) for n, x in enumerate("xy")]
    found = with_task(table := Listing("t", "table", spans), None, None)
    assert (found.task, checks_of(found.warnings)) == ("classify", ["spans_as_clips"])
    assert with_task(table, None, "classify").warnings == []
    assert with_task(Listing("t", "Raven", spans, task="detect"), None, None).task == "detect"


def test_numbers_are_read_however_they_are_written():
    cells = ["3,5", "+3.50", "35e-1", "\N{MINUS SIGN}2", "-0", ".5", ""]
    assert labels_of(listed(cells, "regress")) == ["3.5", "3.5", "3.5", "-2", "0", "0.5", ""]
    assert checks_of(listed(["1,200", "2,350"], "regress").warnings) == ["ambiguous_commas"]


@pytest.mark.parametrize("cell", ["NaN", "inf", "1e999", "n/a", "3 kg", "1_0", "1,234.5"])
def test_what_is_no_number_is_refused_by_its_clip(cell):
    with pytest.raises(InputError, match=r"t\.csv: .* not a finite number in 1 clip: .*\(8\.wav\)"):
        listed([*FRACTIONS, cell])


@pytest.mark.parametrize("cells", [["950", "1,200"], ["3,5", "1.200"]])
def test_a_mark_that_could_be_for_thousands_is_refused(cells):
    with pytest.raises(InputError, match="thousands"):
        listed(cells, "regress")


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_the_range_of_the_numbers_and_whole_groups(seed):
    units = np.arange(300) // 5
    test, found = split("regress", units**2, units, seed=seed)
    assert set(units[test] // 6) == set(units[~test] // 6) == set(range(10))
    assert not set(units[test]) & set(units[~test])
    assert (0.15 < test.mean() < 0.25, found) == (True, [])


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_rare_tags_on_both_sides(seed):
    tags = np.random.default_rng(seed).random((120, 9)) < 0.3
    tags[:, 3:] = np.arange(120)[:, None] // 2 == np.arange(6)
    test, found = split("tag", [row.nonzero()[0].tolist() for row in tags], seed=seed)
    assert tags[test].any(axis=0).all()
    assert tags[~test].any(axis=0).all()
    assert (0.15 < test.mean() <= 0.3, found) == (True, [])


@pytest.mark.parametrize(
    ("task", "train", "test", "check"),
    [
        ("regress", range(9), [4, 4], "held_out_all_alike"),
        ("regress", range(9), [20, 21], "numbers_beyond_train"),
        ("regress", [*range(40), -999], [1, 2], "outlying_numbers"),
        ("regress", 1.2 ** np.arange(60), [1, 2], "long_tailed_numbers"),
        ("tag", ["a", "b"], ["a", "c"], "tags_not_in_train"),
        ("tag", ["a", "a;b"], ["a", "a;b"], "tags_on_every_clip"),
        ("tag", [0, 1], [0, 1], "values_as_tags"),
        ("tag", [[1, -1], [-1, -1], [1, 1]], [[1, -1], [1, 1]], "values_as_tags"),
        ("tag", [[0.5, 0.25], [0.75, 1.0]], [[0.5, 0.25], [0.75, 1.0]], "values_as_tags"),
    ],
)
def test_a_given_split_is_doubted(task, train, test, check):
    given = ["train"] * len(train) + ["test"] * len(test)
    assert split(task, [*train, *test], given=given)[1] == [check]


def test_a_train_of_one_label_is_refused():
    with pytest.raises(InputError, match="nothing to learn"):
        split("regress", [1, 1, 2], given=["train", "train", "test"])


def test_two_tags_by_place_are_no_answers():
    assert split("tag", ["[0, 1]", "[1, 0]", "[1, 1]"] * 5)[1] == []


def test_a_span_that_lacks_the_tag_of_one_around_it_is_doubted():
    rows = [
        Entry("a#t=0,5", Path("a"), "dog", end=5),
        Entry("a#t=1,2", Path("a"), "rain", start=1, end=2),
    ]
    found = with_task(Listing("t", "table", rows), None, "tag")
    assert checks_of(found.warnings) == ["overlapping_annotations"]

import numpy as np
import pytest

from atlas.analyses.few_labels import draw_shots
from atlas.analyses.geometry import Geometry, measure_geometry
from atlas.analyses.protocols import Labels
from atlas.analyses.selectors import (
    FEWEST_FOR_PROBE,
    best,
    default_method,
    few_shot_picks,
    run_selectors,
)
from tests.analyses.planted import planted_layers

CLASSES = np.arange(90) % 3
UNITS = np.arange(90)
WITH_LABELS = ("few_shot", "weighted", "geometry_pool", "evidence", "guided")


def run(layers, classes=CLASSES, scores=None, geometry=None, shots=5):
    geometry = geometry or measure_geometry(layers, 2)
    return run_selectors(iter(layers), classes, UNITS, geometry, scores, shots=shots, seed=0)


def budget(selection, shots):
    return next(found for found in selection.budgets if found.shots == shots)


def test_each_selector_finds_the_layer_planted_for_it():
    layers = planted_layers(CLASSES, [0, 3, 0, 0, 0], [6, 20, 12, 30, 9])
    layers[0][:, 0] *= 100  # one axis holds the variance
    layers = [x if n == 3 else x + 5 for n, x in enumerate(layers)]  # all but one lie in a cone
    picks = run(layers, scores=[0.1, 0.2, 0.9, 0.3, 0.4]).picks
    del picks["geometry_pool"]
    assert picks == {
        "final": 4,
        "middle": 2,
        "geometry": 3,
        "concentration": 0,
        "probe": 2,
        "few_shot": 1,
        "weighted": 1,
        "evidence": 1,
        "guided": 1,
        "third": 1,
    }


@pytest.mark.parametrize("planted", range(5))
def test_labels_find_the_planted_layer_whatever_its_width_and_scale(planted):
    layers = planted_layers(CLASSES, [2.5 if n == planted else 0.1 for n in range(5)])
    layers[planted] *= 1e-3
    favourable = Geometry(*[np.eye(5)[planted].tolist()] * 4)
    found = run(layers, geometry=favourable)
    assert [budget.shots for budget in found.budgets] == [1, 5, 10, 20, 50]
    assert [budget.labels for budget in found.budgets] == [3, 15, 30, 60, 90]
    for picks in (found.picks, *(budget.picks for budget in found.budgets[1:])):
        assert {picks[name] for name in WITH_LABELS} == {planted}


def test_the_pool_leaves_out_the_best_layer_if_its_geometry_is_poor():
    geometry = Geometry(*[[1, 0, 0.2, 0.6, 0.5]] * 4)
    picks = run(planted_layers(CLASSES, [0, 3, 0, 1, 0]), geometry=geometry).picks
    assert (picks["evidence"], picks["geometry_pool"]) == (1, 3)


def test_geometry_guides_the_evidence_only_where_that_is_close():
    layers = planted_layers(CLASSES, [0, 3, 2.5, 0])
    for favoured, expected in ((2, 2), (3, 1)):
        picks = run(layers, geometry=Geometry(*[np.eye(4)[favoured].tolist()] * 4)).picks
        assert (picks["evidence"], picks["guided"]) == (1, expected)


@pytest.mark.parametrize(("final", "third"), [(1, 0), (4, 1), (5, 2), (12, 4), (32, 11)])
def test_a_third_of_the_depth_is_the_nearest_layer(final, third):
    assert run(planted_layers(CLASSES, [1]) * (final + 1), 0 * CLASSES - 1).picks["third"] == third


def test_the_few_shot_rules_part_ways_on_worked_numbers():
    # Weighted: 0.63, 0.715, 0.71, 0.65, 0.10. The pool is layers 2, 3 and 4.
    picks = few_shot_picks([0.9, 0.85, 0.65, 0.5, 0.0], [0.0, 0.4, 0.85, 1.0, 0.5])
    assert picks == {"few_shot": 0, "weighted": 1, "geometry_pool": 2}


def test_ties_go_to_the_earlier_layer():
    assert best([0.1, 0.3, 0.1 + 0.2]) == 1
    assert best([0.9, 0.5, 0.1, 0.5], among=[3, 2, 1]) == 1
    found = run(planted_layers(CLASSES, [1]) * 4, scores=[0.5] * 4)
    assert found.picks == dict.fromkeys(found.picks, 0) | {"final": 3, "middle": 1, "third": 1}
    assert {pick for budget in found.budgets for pick in budget.picks.values()} == {0}


@pytest.mark.parametrize("shots", [1, 3, 5, 20])
def test_a_budget_sees_no_other_label(shots):
    layers = planted_layers(CLASSES, [0.3, 0.4, 0.2, 0.3, 0.5])
    drawn = np.isin(UNITS, draw_shots(CLASSES, UNITS, shots, 0))
    full, hidden = (run(layers, c, shots=shots) for c in (CLASSES, np.where(drawn, CLASSES, -1)))
    assert budget(full, shots) == budget(hidden, shots)
    assert full.picks["few_shot"] == budget(full, shots).picks["few_shot"]


def test_vectors_are_standardised_over_unlabelled_clips_too():
    classes = np.where(UNITS < 9, CLASSES, -1)
    [plain] = planted_layers(CLASSES, [0])
    plain[:9, 0] = 3 * CLASSES[:9]
    drowned = plain.copy()
    drowned[9:, 0] *= 1000  # beside these, the labelled clips hardly differ on the telling axis
    first, second = run([plain, drowned], classes).evidence
    assert first > second


def test_evidence_stands_in_with_one_label_per_class():
    found = run(planted_layers(CLASSES, [0.3, 0.4, 0.2]))
    one = budget(found, 1)
    assert (one.measure, budget(found, 5).measure) == ("evidence", "accuracy")
    assert one.picks["few_shot"] == one.picks["evidence"]
    assert (min(one.scores), max(one.scores)) == (0, 1)


def test_a_constant_layer_is_never_picked_from_labels():
    found = run([np.ones((90, 8), np.float32), *planted_layers(CLASSES, [0.5, 1])])
    for picks in (found.picks, *(budget.picks for budget in found.budgets)):
        assert 0 not in [picks[name] for name in WITH_LABELS]


def test_without_labels_only_the_selectors_that_need_none_pick():
    bare = run(planted_layers(CLASSES, [1, 2]), np.full(90, -1))
    assert {name for name, pick in bare.picks.items() if pick is None} == {"probe", *WITH_LABELS}


@pytest.mark.parametrize(
    ("train", "validation", "validated", "ours", "papers"),
    [
        (0, 0, False, "prior", "geometry"),
        (1, 0, False, "prior", "evidence"),
        (2, 0, False, "evidence", "evidence"),
        (2, 1, True, "evidence", "probe"),
        (FEWEST_FOR_PROBE - 1, 0, True, "evidence", "probe"),
        (FEWEST_FOR_PROBE, 0, True, "probe", "probe"),
        (FEWEST_FOR_PROBE, 0, False, "evidence", "evidence"),
        (1, FEWEST_FOR_PROBE, True, "probe", "probe"),
    ],
)
def test_the_default_follows_the_labels_per_class(train, validation, validated, ours, papers):
    splits = np.repeat(["train", "validation", "test"], [3 * train, 3 * validation, 90])[:90]
    labels = Labels(CLASSES, splits, UNITS)
    assert default_method(labels, validated, "prior", "holdout") == ours
    assert default_method(labels, validated, "prior", "paper") == papers

import numpy as np
import pytest

from atlas.record import Record
from atlas.sentence import ranges, title
from tests.analyses.planted import planted_layers
from tests.analyses.stages import make_clips, run_stages

ROWS = np.arange(160)
CLASSES = ROWS % 2
SPLITS = np.repeat(["train", "test"], 80)


def scoring(*accuracies):
    """Return layers on which a probe gets these test accuracies, and the same on validation."""
    return [
        np.where(round(80 * accuracy) > ROWS % 80, CLASSES, 1 - CLASSES)[:, None] + np.float32(1)
        for accuracy in accuracies
    ]


@pytest.fixture
def record(tmp_path):
    def make(layers, classes=CLASSES, splits=SPLITS, units=None, **settings):
        clips = make_clips(classes, splits, units)
        return run_stages(tmp_path, clips, layers, **settings)["record"]

    return make


def warned(record, words):
    return any(words in warning for warning in record["warnings"])


def test_a_record_has_the_keys_of_the_contract_and_the_planted_figures(record):
    found = record(scoring(0.7, 0.9, 0.65))
    expected = {
        "format_version": 1,
        "encoder": "encoder",
        "dataset": "dataset",
        "metric": "accuracy",
        "higher_is_better": True,
        "selected_layer": 1,
        "method": "probe",
        "gain": pytest.approx(0.25),
        # 20 of the 80 clips differ: 0.25 give or take 1.96 standard errors of 0.048.
        "gain_interval": pytest.approx([0.155, 0.345], abs=0.02),
        "clips": {"used": 160, "skipped": 0},
        "warnings": [],
    }
    assert {key: found[key] for key in expected} == expected
    assert {"checkpoint", "versions"} <= found.keys()
    assert found["settings"]["seed"] == 0
    for n, (row, accuracy) in enumerate(zip(found["layers"], (0.7, 0.9, 0.65), strict=True)):
        assert {"participation_ratio", "isotropy", "geometry_score"} <= row.keys()
        assert row["layer"] == n
        assert row["validation_score"] == row["test_score"] == pytest.approx(accuracy)
        assert row["test_interval"][0] < accuracy < row["test_interval"][1]
    low, high = found["gain_interval"]
    assert found["summary"] == (
        f"Read layer 1 of 2: accuracy 0.90 against 0.65 at the final layer (gain 0.25, interval "
        f"{low:.2f} to {high:.2f}). On cross-validation, every other layer is worse beyond the "
        "noise."
    )


def test_the_final_layer_is_not_compared_with_itself(record):
    found = record(scoring(0.7, 0.9), metric="macro_f1")
    low, high = found["layers"][1]["test_interval"]
    assert (found["gain"], found["gain_interval"]) == (0, [0, 0])
    assert found["summary"].startswith(
        f"Read layer 1 of 1, the final layer: macro-F1 0.90 (interval {low:.2f} to {high:.2f}). On"
    )


def test_layers_as_good_are_named_and_an_unproved_gain_is_admitted(record):
    found = record(scoring(0.65, 0.875, 0.9, 0.9, 0.875))
    assert (found["selected_layer"], found["as_good_layers"]) == (2, [1, 3, 4])
    assert found["summary"].endswith(
        "The test clips do not show that it beats the final layer. On cross-validation, layers 1, "
        "3 and 4 are as good within the noise."
    )


def test_a_choice_that_loses_on_test_stands_and_says_so(record):
    good, poor = scoring(0.9, 0.7)
    train = (SPLITS == "train")[:, None]
    found = record([np.where(train, good, poor), np.where(train, poor, good)])
    assert (found["selected_layer"], found["gain"]) == (0, pytest.approx(-0.2))
    assert "(gain -0.20, interval -0." in found["summary"]
    assert "On test, the final layer is better beyond the noise." in found["summary"]


def test_a_layer_that_is_clearly_better_is_not_called_as_good(record):
    found = record(scoring(0.9, 0.7, 0.7), method="middle")
    assert (found["better_layers"], found["as_good_layers"]) == ([0], [2])
    assert found["summary"].startswith("Proposal by 'middle': read layer 1 of 2: accuracy 0.70")
    assert found["summary"].endswith(
        "layer 0 is better beyond the noise, and layer 2 is as good within the noise."
    )


def test_without_a_test_split_no_gain_is_claimed(record):
    found = record(scoring(0.9, 0.7), splits="train")
    assert found["gain"] is found["gain_interval"] is found["layers"][0]["test_score"] is None
    assert found["summary"].startswith("Read layer 0 of 1. On cross-validation")
    assert warned(found, "no test score or gain")


def test_without_labels_the_answer_is_a_proposal(record):
    cone, cloud = planted_layers(CLASSES, [0, 0])
    found = record([cloud, cone + 9, cone + 5], np.full(160, -1))
    assert (found["method"], found["proposal"], found["warnings"]) == ("prior", True, [])
    assert found["gain"] is found["gain_interval"] is found["as_good_layers"] is None
    for key in ("validation_score", "test_score", "test_interval"):
        assert [row[key] for row in found["layers"]] == [None] * 3
    assert found["summary"].startswith("Proposal: read layer 1 of 2. Without labels")
    assert found["summary"].endswith("A few labels per class would settle it.")
    assert f"It rests on {found['proposal_basis']}." in found["summary"]
    assert (found["selectors"]["prior"], found["selectors"]["geometry"]) == (1, 0)


@pytest.mark.parametrize("how", [{"method": "geometry"}, {"protocol": "paper"}])
def test_the_papers_proposal_is_still_to_be_had(tmp_path, how):
    cone, cloud = planted_layers(CLASSES, [0, 0])
    clips = make_clips(np.full(160, -1), "train")
    found = run_stages(tmp_path, clips, [cloud, cone + 9, cone + 5], **how)["record"]
    assert (found["method"], found["selected_layer"]) == ("geometry", 0)
    assert "It rests on how widely each layer spreads this audio" in found["summary"]


def test_a_few_labels_choose_by_evidence_and_claim_little(record):
    found = record(planted_layers(CLASSES, [0, 3, 0]), np.where(ROWS < 8, CLASSES, -1))
    assert (found["selected_layer"], found["method"], found["proposal"]) == (1, "evidence", False)
    assert found["summary"] == (
        "Read layer 1 of 2. It was chosen by evidence, since a class has too few labels or groups "
        "to rely on cross-validation. There are too few labels or groups to tell whether other "
        f"layers are as good. Warning: {found['warnings'][0]}"
    )
    assert warned(found, "only 8 validation clips")


def test_one_label_per_class_is_called_rough(record):
    found = record(scoring(0.9, 0.7), np.where((ROWS < 2) | (ROWS >= 80), CLASSES, -1))
    assert (found["method"], found["proposal"], found["validated_by"]) == ("prior", True, None)
    assert "Labels choose better only from two per class on." in found["summary"]
    assert found["layers"][0]["validation_score"] is None
    assert found["layers"][0]["test_score"] == pytest.approx(0.9)
    assert warned(found, "One label per class")


def test_a_class_with_one_clip_hands_the_choice_to_evidence(record):
    found = record(scoring(0.7, 0.9, 0.7), np.where(ROWS == 0, 2, CLASSES))
    assert (found["method"], found["selected_layer"]) == ("evidence", 1)
    [warning] = found["warnings"]
    assert warning.startswith("No test clip has the class 'c2'")


@pytest.mark.parametrize(("metric", "constant"), [("accuracy", "0.80"), ("macro_f1", "0.44")])
def test_a_score_that_the_commonest_class_would_get_is_doubted(record, metric, constant):
    # Nine in ten of train are class 1, and eight in ten of test: F1 is 0 and 8 / 9.
    classes = (np.where(ROWS < 80, ROWS % 10, ROWS % 5) > 0).astype(int)
    found = record([np.ones((160, 2), np.float32)] * 2, classes, metric=metric)
    assert warned(found, f"commonest class scores {constant} on test")
    assert not warned(record(planted_layers(classes, [0, 6]), classes, metric=metric), "commonest")


def test_constant_layers_tie_and_gain_nothing(record):
    found = record([np.full((160, width), 0.1, np.float32) for width in (3, 5, 4)])
    assert (found["selected_layer"], found["gain"], found["as_good_layers"]) == (0, 0, [1, 2])
    assert [row["test_score"] for row in found["layers"]] == [0.5] * 3


def test_a_small_test_split_is_admitted_in_the_sentence(record):
    found = record(scoring(0.9, 0.7), np.where(ROWS < 86, CLASSES, -1))
    assert "With so few test clips, these figures are rough." in found["summary"]
    assert warned(found, "too few labelled clips (6)")


@pytest.mark.parametrize(
    ("accuracy", "group_size", "checks"),
    [(1.0, 1, []), (0.9, 8, []), (0.9, 16, ["few_test_groups"]), (0.9, 80, ["one_test_group"])],
)
def test_only_few_groups_put_an_interval_in_doubt(record, accuracy, group_size, checks):
    found = record(scoring(accuracy, 0.7), units=ROWS // group_size)
    assert [one["name"] for one in found["checks"]] == checks


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_noise_may_hold_nothing_and_the_summary_says_so(record, metric):
    classes = ROWS % 5
    found = record(planted_layers(classes, [0, 0]), classes, metric=metric)
    assert found["checks"][0] == {"name": "no_better_than_chance", "gravity": "grave"}
    assert "It may hold nothing" in found["summary"]
    assert not record(planted_layers(classes, [0, 6]), classes, metric=metric)["warnings"]


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_macro_f1_on_tiny_classes_is_said_to_run_low(record, metric):
    found = record(planted_layers(ROWS % 40, [3, 6]), ROWS % 40, metric=metric)
    assert warned(found, "80 test clips of 40 classes") == (metric == "macro_f1")


@pytest.mark.parametrize(
    ("layers", "words"),
    [([4], "4"), ([1, 2], "1 and 2"), ([0, 1, 2], "0 to 2"), ([1, 2, 3, 5, 6], "1 to 3, 5 and 6")],
)
def test_runs_of_layers_are_written_short(layers, words):
    assert ranges(layers) == words


@pytest.mark.parametrize(("window", "words"), [(None, ""), ("trimmed", " (trimmed window)")])
def test_the_title_names_the_whisper_window(record, window, words):
    found = record(scoring(0.9, 0.7))
    found["settings"]["whisper_window"] = window
    assert title(Record(**found)) == f"encoder{words} on dataset"

from dataclasses import replace

import numpy as np
import pytest

from atlas.corpora.clips import write_clips
from atlas.errors import InputError
from atlas.stages.shared.cells import Cell
from tests.analyses.planted import planted_layers
from tests.analyses.stages import make_clips, run_stages

CLASSES = np.arange(120) % 3
# Close layers, so that a small leak would move a score.
LAYERS = planted_layers(CLASSES, [0.4, 0.3, 0.35])
TWO_WAY = np.tile(np.repeat(["train", "test"], [14, 6]), 6)
THREE_WAY = np.tile(np.repeat(["train", "validation", "test"], [10, 4, 6]), 6)
GROUPS = np.arange(120) // 2


@pytest.mark.parametrize(
    ("classes", "splits", "method"),
    [
        pytest.param(CLASSES, TWO_WAY, "probe", id="cross-validation"),
        pytest.param(CLASSES, THREE_WAY, "probe", id="validation split"),
        pytest.param(np.where(GROUPS < 10, CLASSES, -1), TWO_WAY, "evidence", id="few labels"),
    ],
)
def test_the_test_split_chooses_nothing(tmp_path, classes, splits, method):
    rng, test = np.random.default_rng(0), splits == "test"
    other_classes = np.where(test, rng.integers(-1, 5, size=120), classes)
    other_layers = [np.where(test[:, None], rng.normal(9, 50, x.shape), x) for x in LAYERS]
    first = run_stages(tmp_path, make_clips(classes, splits, GROUPS), LAYERS)
    second = run_stages(tmp_path, make_clips(other_classes, splits, GROUPS), other_layers)

    assert first["record"]["method"] == method
    assert first["probes"].pop("test") != second["probes"].pop("test")
    for files in (first, second):  # the rest of what is measured on test
        del files["probes"]["predictions"], files["probes"]["rounds"][0]["test"]
        del files["probes"]["constant_score"], files["probes"]["guessing"]
        del files["selection"]["outcome"]
        files["selection"].pop("label_curve", None)
    for name in ("geometry", "probes", "selection"):
        assert first[name] == second[name]
    for key in ("selected_layer", "as_good_layers", "better_layers", "selectors"):
        assert first["record"][key] == second["record"][key]


def test_the_validation_split_chooses_the_layer_and_fits_nothing(tmp_path):
    clips, validation = make_clips(CLASSES, THREE_WAY), (THREE_WAY == "validation")[:, None]
    layers = planted_layers(CLASSES, [3, 3])
    spoilt = [np.where(validation, -layers[0], layers[0]), layers[1]]
    first, second = (run_stages(tmp_path, clips, x) for x in (layers, spoilt))
    assert [found["record"]["selected_layer"] for found in (first, second)] == [0, 1]
    assert first["geometry"] == second["geometry"]
    assert first["probes"]["test"] == second["probes"]["test"]


def test_the_order_of_rows_changes_nothing(tmp_path):
    clips = make_clips(CLASSES, TWO_WAY, GROUPS)
    # Pairs of identical files under different labels, as CREMA-D has.
    clips = [replace(clip, sha256=clips[n - n % 2].sha256) for n, clip in enumerate(clips)]
    layers = [x[GROUPS * 2] for x in LAYERS]
    order = np.random.default_rng(0).permutation(120)
    shuffled = run_stages(tmp_path, [clips[row] for row in order], [x[order] for x in layers])
    assert shuffled == run_stages(tmp_path, clips, layers)


def test_a_store_of_other_clips_is_refused(tmp_path):
    clips = make_clips(np.full(120, -1), "train")
    run_stages(tmp_path, clips, LAYERS)
    write_clips(tmp_path / "clips.csv", clips[::-1])
    with pytest.raises(InputError, match="does not hold the clips of"):
        Cell(tmp_path / "clean.zarr", tmp_path / "clips.csv")


def test_a_method_without_its_labels_is_refused(tmp_path):
    with pytest.raises(
        InputError, match=r"'few_shot', which needs more class labels.*means 'prior'"
    ):
        run_stages(tmp_path, make_clips(np.full(120, -1), "train"), LAYERS, "few_shot")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_any_handful_of_clips_gives_a_sound_record(tmp_path, seed):
    rng = np.random.default_rng(seed)
    extra = rng.integers(12)
    classes = np.array([0, 1, 2, *rng.integers(-1, 3, size=extra)])
    held = ["validation", "test"][seed % 2 :]
    splits = ["train"] * 3 + rng.choice(["train", "train", *held], size=extra).tolist()
    units = rng.integers(rng.integers(1, 12), size=len(classes))
    layers = [np.zeros((len(classes), 1), np.float32), *planted_layers(classes, [1, 1], seed=seed)]
    clips, metric = make_clips(classes, splits, units), rng.choice(["accuracy", "macro_f1"])
    record = run_stages(tmp_path, clips, layers, metric=metric)["record"]
    assert record["selected_layer"] == record["selectors"][record["method"]]
    assert record["warnings"]
    lead = "Proposal by 'prior': read" if record["method"] == "prior" else "Read"
    assert record["summary"].startswith(f"{lead} layer {record['selected_layer']} of 2")
    assert record["method"] != "prior" or np.sum(classes[np.equal(splits, "train")] >= 0) < 6
    scores = [row[key] for row in record["layers"] for key in ("test_score", "validation_score")]
    assert all(score is None or 0 <= score <= 1 for score in scores)

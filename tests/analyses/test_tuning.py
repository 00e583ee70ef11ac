"""Each planted signal is one that only a single step of tuning can reach."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from atlas.analyses.readout import Readout
from atlas.stores.activations import write_store
from benchmarks.tuning import gains
from tests.analyses.stages import MADE, make_clips, run, run_stages

COUNT = 240
CLASSES, FOLDS = np.arange(COUNT) % 2, np.arange(COUNT) // 2 % 2
SPLITS = np.where(FOLDS, "test", "train")
LABELS = {
    "accuracy": ["a", "b"],
    "mean_ap": ["a", "b;c"],
    "r2": ["0.5", "1.5"],
}


def layers(*strengths, width=2, seed=0):
    rng, signs = np.random.default_rng(seed), 2.0 * CLASSES[:, None] - 1
    return [(x * signs + rng.normal(size=(COUNT, width))).astype(np.float32) for x in strengths]


def tuned(folder, means, deviations=None, classes=CLASSES, splits=SPLITS, metric="accuracy", **how):
    """Return the record, after tuning. The deviations never vary, unless they are given."""
    folder.mkdir(exist_ok=True)
    clips = [
        replace(clip, label=LABELS[metric][own] if own >= 0 else "", fold=str(fold))
        for clip, own, fold in zip(make_clips(classes, splits), classes, FOLDS, strict=True)
    ]
    run_stages(folder, clips, means, metric=metric, **how)
    names, spreads = [clip.clip_id for clip in clips], deviations or [0 * x for x in means]
    write_store(folder / "std.zarr", names, lambda rows: (x[rows] for x in spreads), MADE)
    run("tuning", folder)
    named = {"encoder": "encoder", "dataset": "dataset", "tuning": folder / "tuning.json"}
    return run("record", folder, "records/encoder/dataset", **named)


def oracle(found, means, deviations, test):
    stored = {"mean": means, "std": deviations}
    x = Readout(found["layers"], found["statistics"]).join(lambda n, name: stored[name][n])
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=found["c"]))
    return probe.fit(x[~test].astype(float), CLASSES[~test]).score(x[test], CLASSES[test])


@pytest.mark.parametrize("metric", LABELS)
def test_a_signal_in_the_deviations_is_found(metric, tmp_path):
    record = tuned(tmp_path, layers(0.3), layers(3, seed=1), metric=metric)
    found = record["tuned"]
    assert (found["statistics"], found["c"] is None) == (["mean", "std"], metric == "r2")
    assert found["score"] > 0.9
    assert found["gain"] == pytest.approx(found["score"] - record["score"])
    assert 0 < found["gain_interval"][0] < found["gain"]
    assert found["text"] in record["summary"]
    assert [row["gain"] for row in gains(tmp_path)] == pytest.approx([100 * found["gain"]])


def test_the_layers_that_share_a_signal_are_joined(tmp_path, monkeypatch):
    means = layers(0.7, 0, 0.7, 0.7)
    means[1][:] = 0
    found = tuned(tmp_path, means)["tuned"]
    assert (found["layers"], found["statistics"]) == ([0, 2, 3], ["mean"])
    assert found["score"] == oracle(found, means, None, FOLDS == 1)
    monkeypatch.setattr("atlas.analyses.tuning.LONGEST_SIDE", 1)
    assert len(run("tuning", tmp_path)["tuned"]["layers"]) == 1


def test_a_faint_signal_in_many_dimensions_gets_a_stronger_penalty(tmp_path):
    means = layers(0.14, width=60)
    found = tuned(tmp_path, means)["tuned"]
    assert found["c"] < 1
    assert found["gain"] > 0
    assert found["score"] == oracle(found, means, None, FOLDS == 1)


def test_a_probe_that_cannot_be_bettered_is_kept(tmp_path):
    record = tuned(tmp_path, layers(0, 5, 5), layers(5, 5, 5))
    found = record["tuned"]
    assert (found["plain"], found["layers"], found["c"]) == (True, [1], 1)
    assert (found["score"], found["gain_interval"]) == (record["score"], [0, 0])


@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_the_test_labels_choose_nothing(protocol, tmp_path):
    arrays = layers(0.6, 0.2, 0.5, 0.4), layers(1, 0, 0, 1, seed=1)
    one, other = (
        tuned(tmp_path / name, *arrays, classes, method="final", protocol=protocol)["tuned"]
        for name, classes in [("true", CLASSES), ("flipped", CLASSES ^ FOLDS)]
    )
    chosen = ("layers", "statistics", "c")
    assert [one[key] for key in chosen] == [other[key] for key in chosen]
    assert one["score"] == pytest.approx(1 - other["score"])


def test_each_fold_makes_its_own_choice(tmp_path):
    """The deviations say nothing in fold 0, and mislead there a head that has learned from them."""
    (spread,) = layers(3, seed=1)
    spread[FOLDS == 0] = 0
    means = layers(0.8)
    record = tuned(tmp_path, means, [spread], protocol="folds")
    assert record["tuned"]["statistics"] == ["mean"]  # it was chosen on fold 0
    assert record["tuned"]["score"] != record["score"]
    assert "each fold's own choice" in record["tuned"]["text"]


def test_too_few_labels_tune_nothing(tmp_path):
    record = tuned(tmp_path, layers(1), classes=np.where(np.arange(COUNT) < 56, CLASSES, -1))
    assert record["tuned"] is None
    assert "No head was tuned, because it needs 30" in " ".join(record["warnings"])

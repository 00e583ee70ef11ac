import numpy as np
import pytest

from atlas.analyses import curve
from tests.analyses.stages import make_clips, run_stages

CLASSES = np.arange(400) % 4
SPLITS = np.where(np.arange(400) < 64, "train", "test")


def record_of(folder, signal):
    noise = np.random.default_rng(0).normal(size=(400, 40))
    layers = [np.float32(noise + signal * np.eye(40)[CLASSES])] * 2
    return run_stages(folder, make_clips(CLASSES, SPLITS), layers)["record"]


@pytest.mark.parametrize(("signal", "verdict"), [(2.5, "probably help."), (90, "help little.")])
def test_the_curve_tells_a_task_that_needs_labels_from_one_that_is_learned(
    tmp_path, signal, verdict
):
    record = record_of(tmp_path, signal)
    found = record["label_curve"]
    assert [point["labels"] for point in found["points"]] == [8, 16, 32, 64]
    *_, before, last = found["points"]
    assert [last["score"], *last["interval"]] == pytest.approx(
        [record["score"], *record["score_interval"]]
    )
    assert found["gain"] == pytest.approx(last["score"] - before["score"])
    assert found["text"].endswith(verdict)


def test_a_large_corpus_gets_small_fits_and_no_verdict_from_them(tmp_path, monkeypatch):
    monkeypatch.setattr(curve, "MOST", 16)
    found = record_of(tmp_path, 2.5)["label_curve"]
    assert [point["labels"] for point in found["points"]] == [8, 16, 64]
    assert found["text"].endswith("may have levelled off.")

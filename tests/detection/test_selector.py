"""The stages of detection in this process, on one recording that a table splits by time."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

from atlas import CutEncoder, InputError, LayerSelector
from atlas.checks import events as checks
from tests.detection.scenes import draw_events, event_table
from tests.export.helpers import scene
from tests.sounds import write_wav

SECONDS, BORDER = 70, 58
NAMES = {"low": "=1+1; <b>", "high": "high"}


def fit(folder, encoder, change=lambda row: row):
    events = [e for e in draw_events(SECONDS, 0) if not e[0] < BORDER < e[1]]
    write_wav(folder / "a.wav", scene(SECONDS, events))
    rows = [["a.wav", a, b, NAMES[name], "train"] for a, b, name in events if a < BORDER]
    rows += [change(["a.wav", a, b, NAMES[name], "test"]) for a, b, name in events if a >= BORDER]
    selector = LayerSelector(encoder, task="detect", precision="float32", verbose=False)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr("atlas.stages.detection.MAX_TRAIN_SECONDS", 30)
        patch.setattr("atlas.stages.shared.detectors.MAX_FITTED_FRAMES", 1200)
        return selector.fit(event_table(folder, rows, "split")), rows


@pytest.fixture(scope="module")
def fitted(tiny_wav2vec2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    return *fit(folder, tiny_wav2vec2), folder / "a.wav"


def test_a_selector_detects_what_its_record_scored(fitted, tmp_path):
    selector, rows, recording = fitted
    record = selector.record_
    assert selector.classes_.tolist() == sorted(NAMES.values())
    assert record["score"] > 0.8
    assert record["events"]["test"] == sum(row[-1] == "test" for row in rows)
    (found,) = pickle.loads(pickle.dumps(selector)).detect([recording])
    assert selector.export(tmp_path / "cut")["scores"]["test_score"] == record["score"]
    assert CutEncoder(tmp_path / "cut").detect([recording]) == [found]
    late = [event.label for event in found if (event.start + event.end) / 2 > BORDER]
    assert [late.count(row["label"]) for row in record["classes"]] == [
        row["found"] for row in record["classes"]
    ]
    assert record["resampled"] == "blocks of time"
    assert "corpus_sampled" in {check["name"] for check in record["checks"]}


def test_the_labels_of_test_choose_nothing(fitted, tiny_wav2vec2, tmp_path):
    swapped = dict(zip(NAMES.values(), reversed(NAMES.values()), strict=True))
    other = fit(tmp_path, tiny_wav2vec2, lambda row: [*row[:3], swapped[row[3]], "test"])[0]
    own = fitted[0]
    assert (other.record_["score"], other.layer_) == (0, own.layer_)
    assert other._head.joinings == own._head.joinings
    np.testing.assert_array_equal(other._head.weight, own._head.weight)


def test_checks_of_events_speak_only_past_their_limits():
    for check, quiet, loud, words in (
        (checks.events_that_merge, (5, 100), (6, 100), "6 of 100 events touch or overlap"),
        (checks.events_shorter_than_frames, (5, 100, 0.02), (6, 100, 0.02), "frames, 20 ms"),
        (checks.few_events, ("test", 30), ("test", 29), "only 29 events in test"),
        (checks.few_events, ("validation", 30), ("test", 0), "no test score"),
        (checks.no_better_than_spectrogram, (0.8, 0.5, 0.1), (0.8, 0.5, -0.1), "beyond the noise"),
    ):
        assert not check(*quiet)
        assert words in check(*loud)[0]


def test_a_table_of_events_is_no_way_to_test_a_detector(fitted):
    selector, rows, recording = fitted
    events = pd.DataFrame(
        [(recording, *row[1:3]) for row in rows[:2]], columns=["path", "start", "end"]
    )
    with pytest.warns(UserWarning, match="Only what is listed is searched: 2 spans"):
        selector.detect(events)
    with pytest.raises(InputError, match="Its test scores are in record_"):
        selector.score(recording.parent)

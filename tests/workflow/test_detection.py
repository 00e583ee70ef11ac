"""Detection from end to end, on synthetic tones that overlap."""

import json
import shutil
from pathlib import Path

import pytest

from atlas import CutEncoder, InputError, export_encoder
from atlas.audio import load_audio
from atlas.corpora.clips import read_clips
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.calling import run_stage
from atlas.tasks.detect.judged import read_judged
from tests.detection.scenes import write_recordings
from tests.detection.test_maths import most_matches
from tests.export.helpers import read_rows, run_card
from tests.report import checks
from tests.report.browsing import walk
from tests.workflow.grid import QUICK_AUDIT, read_table
from tests.workflow.programs import atlas

EVENTS = "metrics/tiny/tones/test_events.csv"


@pytest.fixture(scope="module")
def run(tiny_wav2vec2, tmp_path_factory):
    """The test recordings are longer than a window."""
    audio, results = tmp_path_factory.mktemp("audio") / "tones", tmp_path_factory.mktemp("results")
    events = write_recordings(audio, [20, 20, 20, 33, 9, 9])
    for file in list(audio.iterdir()):
        (split := audio / ("test" if file.stem in "345" else "train")).mkdir(exist_ok=True)
        file.rename(split / file.name)
    settings = [word for text in QUICK_AUDIT for word in ("--set", text)]
    done = atlas(
        "audit", audio, "-e", tiny_wav2vec2, "-o", results, "--precision", "float32", *settings
    )
    return results, events, done, json.loads((results / "records/tiny/tones.json").read_text())


def test_the_record_chooses_on_validation_and_has_a_baseline(run):
    _, events, done, record = run
    layers, baseline = record["layers"], record["spectrogram"]
    assert (record["task"], record["metric"], record["method"]) == ("detect", "event_f1", "probe")
    assert record["selected_layer"] == max(range(4), key=lambda n: layers[n]["validation_score"])
    assert record["gain"] == record["score"] - layers[-1]["test_score"]
    low, high = record["score_interval"]
    assert low < record["score"] <= high
    assert record["score"] > 0.8
    assert record["baseline_score"] == baseline["test_score"] > 0.95
    assert baseline["test_frame_ap"] > 0.95
    assert "no_better_than_spectrogram" in [check["name"] for check in record["checks"]]
    assert sum(record["events"].values()) == sum(map(len, events.values()))
    assert record["resampled"] == "blocks of time"  # one recording has most of test's events
    assert "few_test_recordings" in [check["name"] for check in record["checks"]]
    assert "counts as background" in record["summary"]
    assert record["summary"] in done.stdout
    assert f"{record['clips']['used']} pieces of recordings" in done.stdout


def test_an_audit_names_what_it_skips(run):
    audit = run[-1]["audit"]
    assert "this dataset has events" in audit["skipped"]["steering"]
    assert not [reason for reason in audit["skipped"].values() if "label" in reason]
    assert "cka" not in audit["skipped"]
    assert audit["layers"][0]["layer"] == run[-1]["selected_layer"]


def test_the_findings_lead_and_encoders_are_compared_as_they_were_scored(run):
    results, _, done, record = run
    said = {one["name"]: one["text"] for one in record["findings"]}
    assert "log-mel spectrogram" in said["spectrogram"]
    assert f"event F1 is {record['score']:.2f}" in said["final_layer"]
    assert "No score was measured" in said["corruption"]
    assert done.stdout.index("1. ") < done.stdout.rindex(record["summary"])  # it also came early
    cell = results / "metrics/tiny/tones"
    final = SelectionResult.read(cell / "selection.json").replace(selected_layer=3)
    given = {"encoders": ["a", "b"], "clips": results / "datasets/tones/clips.csv"}
    given |= {"probes": [cell / "probes.json"] * 2, "scores": [cell / "detection.json"] * 2}
    rows = run_stage("contest", given | {"selections": [cell / "selection.json", final]}).contest
    (row,) = (row for row in rows if row.encoder == "a")
    assert (row.score, row.gain) == pytest.approx((record["score"], record["gain"]))
    assert [row.gain_low, row.gain_high] == pytest.approx(record["gain_interval"])


def test_single_frame_features_match_the_events_and_their_moments_lie_on_them(run):
    results, events, _, _ = run
    rows = read_table(results, "frame_events")
    tested = [label for name in ("3.wav", "4.wav", "5.wav") for *_, label in events[name]]
    assert [row["class"] for row in rows] == ["high", "low"]
    for row in rows:
        assert int(row["events"]) >= tested.count(row["class"])  # validation's are held out too
        assert float(row["frame_f1"]) > 0.6
    moments = read_rows(results / "metrics/tiny/tones/layer_selected/moments.csv")
    assert {row["class"] for row in moments} == {"high", "low"}
    for row in (row for row in moments if row["rank"] == "1"):
        start, end, file = float(row["start"]), float(row["end"]), row["clip_id"].split("#")[0]
        own = [(a, b) for a, b, label in events[Path(file).name] if label == row["class"]]
        assert file.startswith("train/")
        assert any(start < b and a < end for a, b in own)


def test_an_export_finds_what_the_record_scored(run, tmp_path):
    results, events, _, record = run
    clips = read_clips(results / "datasets/tones/clips.csv")
    files = sorted({clip.path for clip in clips if clip.split == "test"})
    manifest = export_encoder(results, "tiny", tmp_path / "cut", layer=2)
    found = CutEncoder(tmp_path / "cut").detect(files)
    matched = total = 0
    for file, own in zip(files, found, strict=True):
        for label in ("low", "high"):
            pair = (
                [e[:2] for e in side if e[2] == label] for side in (events[Path(file).name], own)
            )
            matched += most_matches(*pair)
        total += len(own) + len(events[Path(file).name])
    assert record["layers"][2]["test_score"] == pytest.approx(2 * matched / total)
    assert manifest["scores"]["test_score"] == record["layers"][2]["test_score"]
    stored = [one.event[:3] for one in read_judged(results / EVENTS, 2) if one.found]
    assert stored == [event[:3] for own in found for event in own]

    by_card = run_card(tmp_path / "cut")["detect"](load_audio(Path(files[0]), 16000), 16000)
    assert by_card == [pytest.approx(tuple(event), abs=1e-3) for event in found[0]]
    card = (tmp_path / "cut/README.md").read_text()
    assert f"on {record['events']['test']} test events" in card
    assert not [text for text in ("train clips lasted", "atlas embed") if text in card]


def test_a_damaged_head_is_not_exported(run, tmp_path):
    results = shutil.copytree(run[0], tmp_path / "results")
    (results / "detectors/tiny/tones/layer_1/detector.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="layer_1 is missing or damaged"):
        export_encoder(results, "tiny", tmp_path / "cut", layer=1)


def test_the_report_has_each_class(run, browser):
    results, _, _, record = run
    pages = walk(browser, results / "report")
    checks.compare_with_records(pages, results)
    rows = pages["cells/tiny/tones/index.html"].tables["Each class"]
    assert [row[:3] for row in rows] == [
        [row["label"], str(row["annotated"]), str(row["found"])] for row in record["classes"]
    ]
    assert "The worst misses" in (text := pages["cells/tiny/tones/index.html"].text)
    assert "Test audio" in text
    assert "has no sound here" not in text
    moments = pages["cells/tiny/tones/moments.html"].text
    assert "It fires in" in moments
    assert "A sound is missing" not in moments

import json
import shutil

import numpy as np
import pytest
from scipy.io import wavfile

from atlas import CutEncoder, InputError, export_encoder
from atlas.analyses.probes import fit_probe
from atlas.export.results import open_run
from atlas.export.writing import gather
from atlas.files import read_json
from atlas.tasks.classify.probe import Probe
from tests.checkpoints import save_checkpoint
from tests.encoders.helpers import edit_json
from tests.export.helpers import (
    CLIPS,
    RECORD,
    STORE,
    command,
    make_results,
    make_table,
    read_rows,
    run_card,
    write_table,
)


def card(folder):
    return (folder / "README.md").read_text()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_saved_probe_is_scikit_learns(classes, tmp_path):
    vectors = np.random.default_rng(0).normal(3, [1, 5, 0, 0.1], (60, 4))
    fitted = fit_probe(vectors, np.arange(60) % classes, 0.5)
    Probe.from_pipeline(fitted, ["x", "y", "z"]).save(tmp_path, {})
    probe = Probe.load(tmp_path)
    assert probe.classes == ["x", "y", "z"][:classes]
    np.testing.assert_allclose(probe.predict_proba(vectors), fitted.predict_proba(vectors))


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_the_scores_are_the_records(metric, tiny_wav2vec2, demo_audio, tmp_path):
    make_results(tmp_path, tiny_wav2vec2, demo_audio, dataset={"metric": metric}, seed=2)
    record, made = read_json(tmp_path / RECORD), export_encoder(tmp_path, "enc", tmp_path / "cut")
    row, scores = record["layers"][record["selected_layer"]], made["scores"]
    assert made["layer"] == record["selected_layer"]
    for key, source in {"test_score": row, "test_interval": row, "gain_interval": record}.items():
        assert scores[key] == pytest.approx(source[key], abs=1e-12)
    assert "{:.3f} to {:.3f}".format(*row["test_interval"]) in card(tmp_path / "cut")
    assert made["warnings"] == record["warnings"] != []
    assert all(warning in card(tmp_path / "cut") for warning in record["warnings"])


def test_the_card_classifies_the_test_clips_as_the_record_says(results, exported):
    classify, right = run_card(exported)["classify"], []
    for clip in read_rows(results / CLIPS):
        rate, samples = wavfile.read(clip["path"])
        right += [classify(samples / 32768, rate) == clip["label"]] * (clip["split"] == "test")
    assert np.mean(right) == read_json(results / RECORD)["layers"][2]["test_score"]
    assert "was named with --layer" in card(exported)
    assert "Only the first 0.3 s" in card(exported)


def test_another_protocol_gets_the_probes_own_scores(own_results, exported, tmp_path):
    layers = [row | {"test_score": 0.123} for row in read_json(own_results / RECORD)["layers"]]
    edit_json(own_results / RECORD, protocol="folds", layers=layers)
    made = export_encoder(own_results, "enc", tmp_path / "cut", layer=2)
    assert made["scores"] == CutEncoder(exported).manifest["scores"]
    assert "not those of this probe" in made["warnings"][-1]


@pytest.mark.parametrize(("groups", "said"), [(1, "from one group"), (2, "of only 2 groups")])
def test_an_export_of_folds_says_how_few_groups_its_own_test_has(own_results, groups, said):
    rows = read_rows(own_results / CLIPS)
    for number, row in enumerate(row for row in rows if row["split"] == "test"):
        row["unit"] = 1000 + number % groups
    write_table(own_results / CLIPS, rows[0], [row.values() for row in rows])
    edit_json(own_results / RECORD, protocol="folds")
    assert said in " ".join(gather(open_run(own_results, "enc", None)).warnings)


def test_without_labels_there_are_only_vectors(tiny_wav2vec2, tmp_path):
    table, cut = make_table(tmp_path / "audio", [""] * 5), tmp_path / "cut"
    made = export_encoder(make_results(tmp_path, tiny_wav2vec2, table), "enc", cut)
    assert (made["scores"], made["classes"], list(cut.glob("probe*"))) == (None, [], [])
    assert "only a proposal" in card(cut)
    assert "classify" not in run_card(cut)
    (tmp_path / "out.predictions.csv").write_text("clip_id,path,prediction,probability\r\n")
    assert command("embed", cut, table, "-o", tmp_path / "out.zarr") == 0
    assert [path.name for path in tmp_path.glob("out.*")] == ["out.zarr"]
    with pytest.raises(InputError, match="cannot predict"):
        CutEncoder(cut).predict(table)


def test_users_text_stays_text_and_no_local_path_is_shipped(tiny_wav2vec2, tmp_path):
    names = ["=1+1", '```python """ <b>{x}</b> [a](b) | \\ é']
    table = make_table(tmp_path / "my audio", names * 6)
    (table.parent / "3.wav").write_bytes(b"")
    rows = [[table.parent / row["path"], row["label"]] for row in read_rows(table)]
    shutil.copy(rows[0][0], rows[1][0])  # the warning names both by their absolute paths
    make_results(tmp_path, tiny_wav2vec2, write_table(table, ["path", "label"], rows))
    edit_json(tmp_path / RECORD, dataset="<i>\n# a")
    cut = tmp_path / "cut"
    warned = " ".join(export_encoder(tmp_path, "enc", cut)["warnings"])
    assert "such as 3.wav" in warned
    assert "0.wav = 1.wav" in warned
    assert not [file for file in cut.iterdir() if bytes(tmp_path.parent) in file.read_bytes()]
    assert r'\`\`\`python """ \<b\>{x}\</b\> \[a\](b) \| \\ é' in card(cut)
    assert r"\<i\>\\n\# a" in card(cut)
    assert run_card(cut)["classes"] == names
    assert command("embed", cut, table, "-o", tmp_path / "out.zarr") == 0
    predicted = {row["prediction"] for row in read_rows(tmp_path / "out.predictions.csv")}
    assert predicted == {"'=1+1", names[1]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-e", "emc"], "Did you mean 'enc'?"),
        (["-e", "enc"], "has run on other, set. Name one of them with --dataset"),
        (["-e", "enc", "--dataset", "sat"], "Did you mean 'set'?"),
        (["-e", "enc", "--dataset", "other"], "clean.zarr is missing"),
        (["-e", "enc", "--dataset", "set", "--layer", "4"], "has no layer 4. It has 0 to 3"),
        (["-e", "enc", "--dataset", "set", "--layer", "-1"], "has no layer -1"),
    ],
)
def test_a_wrong_name_exits_with_its_cause(options, cause, own_results, tmp_path, capsys):
    shutil.copy(own_results / RECORD, own_results / "records/enc/other.json")
    assert command("export", own_results, *options, "-o", tmp_path / "cut") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "cut").exists()


def test_the_encoder_may_be_named_by_its_checkpoint(results, tiny_wav2vec2, tmp_path, capsys):
    assert command("export", results, "-e", tiny_wav2vec2, "-o", tmp_path / "cut") == 0
    assert "on 8 test clips" in capsys.readouterr().out
    assert len({file.stat().st_mode for file in (tmp_path / "cut").iterdir()}) == 1
    with pytest.raises(InputError, match="holds no record"):
        export_encoder(tmp_path, "enc", tmp_path / "other")


def test_a_record_of_other_settings_labels_or_vectors_is_refused(
    own_results, tiny_wav2vec2, demo_audio, tmp_path
):
    def refused(cause):
        with pytest.raises(InputError, match=f"does not match its store and clips: {cause}"):
            export_encoder(own_results, "enc", tmp_path / "cut")

    rows = read_rows(own_results / CLIPS)
    for row in rows:
        row["label"] = "none of them" if row["split"] == "test" else row["label"]
    write_table(own_results / CLIPS, rows[0], [row.values() for row in rows])
    refused("the test score")
    next(row for row in rows if row["split"] == "train")["split"] = "test"
    write_table(own_results / CLIPS, rows[0], [row.values() for row in rows])
    refused("the geometry")
    uncropped = make_results(tmp_path / "uncropped", tiny_wav2vec2, demo_audio, seed=3)
    shutil.copytree(uncropped / STORE, own_results / STORE, dirs_exist_ok=True)
    refused("max_seconds")


def test_weights_that_changed_since_the_run_are_refused(tmp_path):
    whole = save_checkpoint("hubert", tmp_path / "whole")
    make_results(tmp_path, whole, make_table(tmp_path / "audio", "ababab"))
    save_checkpoint("hubert", whole, seed=1)
    with pytest.raises(InputError, match=r"has changed .* Run select again"):
        export_encoder(tmp_path, "enc", tmp_path / "cut")


def test_only_an_export_is_replaced(results, own_export, own_results):
    assert export_encoder(results, "enc", own_export, layer=0)["layer"] == 0
    (own_export / "notes.txt").write_text("mine")
    causes = {
        own_export: "more than an export: notes.txt",
        own_export / "notes.txt": "is not an export",
        own_results: "is not an export",
    }
    for output, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            export_encoder(results, "enc", output)
    assert (own_export / "notes.txt").read_text() == "mine"


def test_a_failed_export_leaves_the_earlier_one(results, own_export, monkeypatch):
    monkeypatch.setattr("atlas.export.writing.render_card", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        export_encoder(results, "enc", own_export, layer=0)
    assert CutEncoder(own_export).layer == 2
    assert list(own_export.parent.iterdir()) == [own_export]
    assert json.loads((own_export / "export.json").read_text())["format_version"] == 1

import shutil
from copy import deepcopy

import numpy as np
import pytest
import zarr
from safetensors.numpy import load_file
from scipy.io import wavfile

from atlas import CutEncoder, InputError, export_encoder, open_store
from atlas.analyses.calibration import calibration_error
from atlas.export.manifest import NOVELTY
from atlas.files import read_json
from tests.encoders.helpers import edit_json
from tests.export.helpers import CLIPS, RECORD, STORE, command, make_results, read_rows
from tests.sounds import tone, write_wav
from tests.workflow.programs import atlas


@pytest.mark.parametrize("precision", ["float32", "mixed"])
def test_a_new_process_gives_the_stored_layer(precision, tiny_whisper, demo_audio, tmp_path):
    whole = shutil.copytree(tiny_whisper, tmp_path / "whole")
    results = tmp_path / "results"
    make_results(results, whole, demo_audio, "trimmed", {"max_seconds": 0.3}, precision=precision)
    export_encoder(results, "enc", tmp_path / "cut", layer=1)
    shutil.rmtree(whole)
    atlas("embed", tmp_path / "cut", demo_audio, "-o", tmp_path / "out.zarr")
    found, stored = open_store(tmp_path / "out.zarr"), open_store(results / STORE)
    assert (found.layers, found.clip_ids) == ([1], stored.clip_ids)
    assert found.attrs["settings"] == stored.attrs["settings"]
    np.testing.assert_allclose(found.layer(1), stored.layer(1), rtol=1e-5, atol=1e-6)
    assert set(zarr.open_group(tmp_path / "out.zarr", mode="r")) == {"clip_id", "layer_01"}


def test_predictions_score_as_the_record_says(results, exported, demo_audio, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas.stores.activations.CHUNK_CLIPS", 16)
    assert command("embed", exported, demo_audio, "-o", tmp_path / "out.zarr") == 0
    rows, clips = read_rows(tmp_path / "out.predictions.csv"), read_rows(results / CLIPS)
    pairs = [pair for pair in zip(rows, clips, strict=True) if pair[1]["split"] == "test"]
    right = [row["prediction"] == clip["label"] for row, clip in pairs]
    assert np.mean(right) == read_json(results / RECORD)["layers"][2]["test_score"]
    cut, card = CutEncoder(exported), (exported / "README.md").read_text()
    sure = np.array([float(row["probability"]) for row, _ in pairs])
    assert f"{len(pairs)} test clips is {calibration_error(sure, right):.3f}, and was" in card
    marked = sum(row["unfamiliar"] == "true" for row, _ in pairs)
    assert f"It marks {marked} of the {len(pairs)} test clips" in card
    assert cut.predict(demo_audio).tolist() == [row["prediction"] for row in rows]
    odds = [float(row["probability"]) for row in rows]
    np.testing.assert_allclose(cut.predict_proba(demo_audio).max(axis=1), odds, atol=1e-5)
    found, stored = open_store(tmp_path / "out.zarr"), open_store(results / STORE)
    np.testing.assert_allclose(found.layer(2), stored.layer(2), atol=1e-5)


def test_a_clip_unlike_train_is_marked(exported, demo_audio, tmp_path, capsys):
    audio, out = tmp_path / "audio", tmp_path / "out.zarr"
    write_wav(audio / "silent.wav", np.zeros(4800))
    shutil.copy(demo_audio / "rising/00.wav", audio / "usual.wav")
    for _ in range(2):  # its own table may be replaced
        assert command("embed", exported, audio, "-o", out) == 0
    rows, arrays = read_rows(tmp_path / "out.predictions.csv"), load_file(exported / NOVELTY)
    assert [row["unfamiliar"] for row in rows] == ["true", "false"]
    by_card = (open_store(out).layer(2) - arrays["mean"]) @ arrays["whitening"]
    written = [float(row["novelty"]) for row in rows]
    assert written == pytest.approx(np.linalg.norm(by_card, axis=1), rel=1e-3)
    assert "marked as unfamiliar: silent.wav." in " ".join(capsys.readouterr().err.split())


def test_arrays_give_what_files_give(exported, demo_audio):
    file = demo_audio / "rising/00.wav"
    rate, samples = wavfile.read(file)
    cut = CutEncoder(exported, sample_rate=rate)
    np.testing.assert_allclose(cut.transform([samples]), cut.transform(file), atol=1e-6)


def test_a_used_encoder_can_be_copied(exported, demo_audio):
    cut, file = CutEncoder(exported), demo_audio / "rising/00.wav"
    vector = cut.transform(file)
    np.testing.assert_array_equal(deepcopy(cut).transform(file), vector)


def test_the_arithmetic_is_the_runs_own(tiny_wav2vec2, demo_audio, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas.encoders.hardware.has_bfloat16", lambda _: False)
    make_results(tmp_path, tiny_wav2vec2, demo_audio, precision="mixed")
    export_encoder(tmp_path, "enc", tmp_path / "cut")
    monkeypatch.setattr("atlas.encoders.hardware.has_bfloat16", lambda _: True)
    assert CutEncoder(tmp_path / "cut").settings["dtype"] == "float32"
    with pytest.warns(UserWarning, match="used float32, and this one uses bfloat16"):
        CutEncoder(tmp_path / "cut", precision="mixed")


def test_one_file_or_one_class_is_enough(exported, demo_audio, tmp_path):
    folder, out = tmp_path / "audio", tmp_path / "out.zarr"
    (folder / "only").mkdir(parents=True)
    shutil.copy(demo_audio / "rising/00.wav", folder / "only/a.wav")
    (folder / "one.csv").write_text("path,label,transcript,split\nonly/a.wav,x,hello,test\n")
    for audio, name in {"only/a.wav": "a.wav", ".": "only/a.wav", "one.csv": "only/a.wav"}.items():
        assert command("embed", exported, folder / audio, "-o", out) == 0
        assert open_store(out).clip_ids == [name]


def test_unreadable_clips_are_listed_up_to_a_tenth(exported, demo_audio, tmp_path, capsys):
    folder, out = shutil.copytree(demo_audio / "rising", tmp_path / "audio"), tmp_path / "out.zarr"
    (folder / "03.wav").write_bytes(b"")
    assert command("embed", exported, folder, "-o", out) == 0
    skipped = tmp_path / "out.skipped.csv"
    assert read_rows(skipped) == [{"path": str(folder / "03.wav"), "reason": "empty file"}]
    (folder / "04.wav").write_bytes(b"")
    assert command("embed", exported, folder, "-o", out) == 2
    assert "--set max_skipped=1" in capsys.readouterr().err
    assert len(open_store(out).clip_ids) == 9
    assert command("embed", exported, folder, "-o", out, "--set", "max_skipped=1") == 0
    assert len(open_store(out).clip_ids) == len(read_rows(tmp_path / "out.predictions.csv")) == 8
    assert command("embed", exported, folder / "00.wav", "-o", out) == 0
    assert not skipped.exists()


def test_embed_names_sound_that_is_lost(exported, tmp_path, capsys):
    path = write_wav(tmp_path / "bat.wav", tone(40_000, 0.2, 192_000), 192_000)
    assert command("embed", exported, path, "-o", tmp_path / "out.zarr") == 0
    assert "energy lies above 8 kHz" in " ".join(capsys.readouterr().err.split())


def test_embed_replaces_only_its_own_output(exported, own_results, demo_audio, tmp_path, capsys):
    (tmp_path / "mine.predictions.csv").write_text("a,b\n")
    for out in (own_results, own_results / STORE, own_results / RECORD, tmp_path / "mine.zarr"):
        assert command("embed", exported, demo_audio, "-o", out) == 2
        assert "embed did not write" in capsys.readouterr().err
    assert open_store(own_results / STORE).layers == [0, 1, 2, 3]


def test_mistakes_exit_with_their_cause(exported, results, demo_audio, tmp_path, capsys):
    mistakes = {
        "has no export.json": [results, demo_audio],
        "no such folder": [tmp_path / "none", demo_audio],
        "does not exist": [exported, tmp_path / "none.wav"],
        "No audio found": [exported, tmp_path],
        "takes only max_skipped": [exported, demo_audio, "--set", "seed=1"],
        "less than or equal to 1": [exported, demo_audio, "--set", "max_skipped=2"],
        "is not a device": [exported, demo_audio, "--device", "gpu"],
    }
    for cause, arguments in mistakes.items():
        assert command("embed", *arguments, "-o", tmp_path / "out.zarr") == 2
        assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    [
        "model.safetensors",
        "config.json",
        "preprocessor_config.json",
        "probe.safetensors",
        "probe.json",
    ],
)
def test_a_changed_or_lost_file_is_noticed(name, own_export):
    with (own_export / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(InputError, match=f"{name} is not as it was written"):
        CutEncoder(own_export)
    (own_export / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        CutEncoder(own_export)


def test_other_edits_are_noticed(own_export):
    (own_export / "README.md").write_text("Ours.")
    with pytest.warns(UserWarning, match="README.md is not as it was written"):
        assert CutEncoder(own_export).layer == 2
    (own_export / "processor_config.json").write_text("{}")
    with pytest.raises(InputError, match=r"processor_config\.json was added"):
        CutEncoder(own_export)
    edit_json(own_export / "export.json", layer=1)
    with pytest.raises(InputError, match=r"export\.json is not as it was written"):
        CutEncoder(own_export)
    edit_json(own_export / "export.json", format_version=2)
    with pytest.raises(InputError, match="Upgrade"):
        CutEncoder(own_export)

"""A tuned head, from the standard deviations in the cache to the answers of its export."""

import numpy as np
import pytest
from scipy.io import wavfile

from atlas import CutEncoder, export_encoder, open_store
from atlas.analyses.readout import Readout
from atlas.analyses.tuning import Candidate, Choice, Tuner
from atlas.encoders.families.generic.encoder import GenericEncoder
from atlas.encoders.statistics import extract_statistics
from atlas.encoders.timeline import as_source
from atlas.tasks.classify.probe import Probe
from tests.adapters import toy
from tests.checkpoints import save_checkpoint
from tests.encoders.helpers import encode, error, load, sound
from tests.export.helpers import STORE, command, make_results, make_table, read_rows, run_card

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
READOUT = Readout((0, 1, 3), ("mean", "std"))


@pytest.fixture(autouse=True)
def planted_choice(monkeypatch):
    monkeypatch.setattr(Tuner, "choose", lambda *_: Choice(Candidate(READOUT, 0.1), 1, 0))
    monkeypatch.setattr(GenericEncoder, "windows", (3,))


def tuned_run(folder, checkpoint, table, **settings):
    """Its selected layer is 1, which lies between the others of READOUT."""
    how = {"tune": True, "selection": {"method": "third"}} | settings
    return make_results(folder, checkpoint, table, "trimmed", **how)


def stored_readings(results):
    stores = {"mean": results / STORE, "std": results / STORE.replace("clean", "std")}
    return READOUT.join(lambda layer, name: open_store(stores[name]).layer(layer))


def test_the_deviation_of_several_windows_is_that_of_all_frames(tmp_path):
    np.save(tmp_path / "weights.npy", np.eye(toy.HOP, dtype=np.float32)[None])
    encoder = load(tmp_path, adapter=f"{toy.__file__}:Toy")
    waves = [sound(seconds, 8000) for seconds in (2.3, 0.4, 0.03)]
    found = extract_statistics(encoder, [as_source("", wave, 8000) for wave in waves])
    for wave, clip, means in zip(waves, found, encode(encoder, waves), strict=True):
        frames = np.tanh(abs(wave).reshape(-1, toy.HOP))
        np.testing.assert_allclose(clip[1, "std"], frames.std(axis=0), atol=1e-6)
        np.testing.assert_array_equal([clip[0, "mean"], clip[1, "mean"]], means)


def test_the_batched_path_gives_the_same_deviations(tiny_wav2vec2):
    sources = [as_source("", sound(seconds, 16000), 16000) for seconds in (0.5, 0.1, 0.3)]
    paths = (load(tiny_wav2vec2).on_path(batched=batched) for batched in (False, True))
    for one, other in zip(*(extract_statistics(path, sources) for path in paths), strict=True):
        assert error([*other.values()], [*one.values()]) < 1e-4


@pytest.mark.parametrize("kind", ["wav2vec2-large", "whisper", "clap", "ast"])
def test_the_card_and_the_class_read_what_was_stored(kind, tmp_path):
    table = make_table(tmp_path, "ababab", [1.2])  # that is three of AST's windows
    results = tuned_run(tmp_path / "results", save_checkpoint(kind, tmp_path / "whole"), table)
    made = export_encoder(results, "enc", cut := tmp_path / "cut")
    (rate, samples), model = wavfile.read(tmp_path / "0.wav"), CutEncoder(cut)
    card, readings = run_card(cut), stored_readings(results)
    vectors = open_store(results / STORE).layer(made["layer"])
    assert error([card["read"](samples / 32768, rate)], [readings[0]]) < 1e-4
    assert error([card["embed"](samples / 32768, rate)], [vectors[0]]) < 1e-4
    assert error(list(model.transform(table)), list(vectors)) < 1e-5
    expected = Probe.load(cut, "tuned").predict_proba(readings)
    np.testing.assert_allclose(model.predict_proba(table), expected, atol=1e-3)
    assert card["classify"](samples / 32768, rate) == "ab"[expected[0].argmax()]


def test_every_way_to_run_an_export_uses_its_tuned_head(tiny_whisper, tmp_path, monkeypatch):
    table = make_table(tmp_path, ["=a()", "prediction"] * 5, [0.2] * 10)
    results = tuned_run(tmp_path / "results", tiny_whisper, table)
    export_encoder(results, "enc", cut := tmp_path / "cut")
    assert "tuned" not in export_encoder(results, "enc", tmp_path / "plain", layer=1)
    files = (folder / "probe.safetensors" for folder in (cut, tmp_path / "plain"))
    assert len({file.read_bytes() for file in files}) == 1
    assert READOUT.words in (card := (cut / "README.md").read_text())
    assert "The tuned head is a standardiser and a logistic regression with C = 0.1," in card
    expected, model = (
        Probe.load(cut, "tuned").predict_proba(stored_readings(results)),
        CutEncoder(cut),
    )
    for flags, longest in [((), 600), (["--frames"], 600), (["--frames"], 0.1)]:
        monkeypatch.setattr("atlas.export.framing.HELD_SECONDS", longest)
        assert command("embed", cut, table, "-o", tmp_path / "out.zarr", *flags) == 0
        rows = read_rows(tmp_path / "out.predictions.csv")
        odds = [[float(row[f"probability:{name}"]) for name in model.classes] for row in rows]
        np.testing.assert_allclose(odds, expected, atol=1e-3)
    scores = [event.score for (event,) in model.detect(table)]
    np.testing.assert_allclose(scores, expected.max(axis=1), atol=1e-3)
    for strength, same in [(0, True), (5, False)]:
        steered = model.steered(np.arange(32) / 32, strength).predict_proba(table)
        assert np.allclose(steered, expected, atol=1e-3) == same


def test_a_clip_is_encoded_once_and_later_tuning_adds_only_deviations(
    tiny_whisper, tmp_path, encoded
):
    table, counts = make_table(tmp_path, "ababab"), []
    for n, (cache, tune) in enumerate([("a", True), ("b", False), ("b", True), ("b", True)]):
        encoded.count = 0
        tuned_run(tmp_path / f"run{n}", tiny_whisper, table, cache=str(tmp_path / cache), tune=tune)
        counts.append((encoded.count, len([*(tmp_path / cache).glob("*/part-*")])))
    assert counts == [(6, 2), (6, 1), (6, 2), (0, 2)]
    np.testing.assert_array_equal(*(stored_readings(tmp_path / f"run{n}") for n in (0, 2)))

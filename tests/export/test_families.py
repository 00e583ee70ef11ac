"""Every layer of every kind of checkpoint, by the card's lines and by the tuned path."""

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from scipy.io import wavfile

from atlas import CutEncoder, export_encoder, open_store
from atlas.encoders.blocks import Block
from tests.checkpoints import BLOCKS, KINDS, WAVEFORM, Kind, save_checkpoint
from tests.encoders.helpers import error
from tests.export.helpers import STORE, make_results, make_table, piped, run_card

EXTRA = {"adapter": Kind("wav2vec2", "Wav2Vec2Model", {**WAVEFORM, "add_adapter": True})}
CASES = [*((kind, "padded") for kind in KINDS | EXTRA), ("whisper", "trimmed")]
WITH_LONG_CLIP = ("wav2vec2", "whisper", "clap-fused")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The long clip is 30 s and a tail too short to encode, so that every window rule applies."""
    return {
        long: make_table(tmp_path_factory.mktemp("audio"), "ababab", [0.3, 30.01 if long else 0.2])
        for long in (False, True)
    }


def expected_blocks(kind, layer):
    final_norm = kind.family == "whisper" or kind.config.get("do_stable_layer_norm")
    if kind.family.startswith("clap"):
        return 2 * layer
    return min(layer + 1, BLOCKS) if final_norm else layer


@pytest.mark.parametrize(("name", "window"), CASES)
def test_every_layer_is_the_stored_one(name, window, tables, tmp_path):
    kind, table = (KINDS | EXTRA)[name], tables[name in WITH_LONG_CLIP]
    whole = save_checkpoint(kind, tmp_path / "whole")
    store = open_store(make_results(tmp_path, whole, table, window) / STORE)
    for layer in store.layers:
        folder = tmp_path / f"cut{layer}"
        made = export_encoder(tmp_path, "enc", folder, layer=layer)
        model, report = getattr(transformers, made["model"]["class"]).from_pretrained(
            folder, output_loading_info=True
        )
        unused = {key.partition(".")[0] for key in report.pop("unexpected_keys")}
        assert unused <= {"projector", "classifier", "layer_weights"}
        assert not any(report.values())
        classes = [type(module).__name__ for module in model.modules()]
        blocks = sum("EncoderLayer" in name or name == "ClapAudioLayer" for name in classes)
        assert blocks == expected_blocks(kind, layer)
        weights = load_file(folder / "model.safetensors")
        assert all(tensor.isfinite().all() for tensor in weights.values())
        others = [t.numel() for key, t in weights.items() if "decoder" in key or "text" in key]
        assert sum(others) <= 4 * made["width"]

        paths = [table.parent / clip for clip in store.clip_ids[: 2 if layer == 1 else 1]]
        stored = store.layer(layer)[: len(paths)]
        card, cut = run_card(folder), CutEncoder(folder)
        audio = [(samples / 32768, rate) for rate, samples in map(wavfile.read, paths)]
        assert error([card["embed"](*clip) for clip in audio], list(stored)) < 1e-4
        assert error(list(cut.transform(paths)), list(stored)) < 1e-5
        assert cut._predictor.agreement.trials[0].passed  # so a cut has a reference too
        assert card["classify"](*audio[0]) == cut.predict(paths[:1])[0]
        assert made["pipeline"] == (window == "padded" and not name.startswith("clap"))
        if made["pipeline"] and layer in (0, BLOCKS - 1, BLOCKS):
            (wave,) = card["windows_of"](*audio[0])
            found = piped(folder, wave, cut.classes)
            np.testing.assert_allclose(found, cut.predict_proba(paths[:1])[0], atol=1e-4)


@pytest.mark.parametrize("layer", [0, 2])
def test_the_tuned_path_runs_no_spare_block(layer, tables, tmp_path, monkeypatch):
    whole = save_checkpoint("wav2vec2-large", tmp_path / "whole")
    make_results(tmp_path, whole, tables[False])
    assert export_encoder(tmp_path, "enc", tmp_path / "cut", layer=layer)["model"]["spare_block"]
    cut, ran, call = CutEncoder(tmp_path / "cut", sample_rate=16000), [], Block.__call__
    cut.transform([np.ones(800)])  # the first call also checks the encoder
    monkeypatch.setattr(Block, "__call__", lambda *given: ran.append(1) or call(*given))
    cut.transform([np.ones(800)])
    assert len(ran) == layer


def test_a_half_precision_checkpoint_loads_in_float32(tables, tiny_whisper, tmp_path):
    whole = save_checkpoint("whisper", tmp_path / "whole")
    transformers.AutoModel.from_pretrained(tiny_whisper).half().save_pretrained(whole)
    export_encoder(make_results(tmp_path, whole, tables[False], "trimmed"), "enc", tmp_path / "cut")
    assert transformers.AutoModel.from_pretrained(tmp_path / "cut").dtype == torch.float32

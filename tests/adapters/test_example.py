"""The Audio Spectrogram Transformer adapter, from the text of docs/new-encoder.md."""

import json
import shutil
from contextlib import chdir

import numpy as np
import pytest
import torch
import yaml
from transformers import ASTFeatureExtractor, ASTModel

from atlas import open_store
from atlas.audio import load_audio
from atlas.corpora.clips import read_clips
from tests.audit.test_stages import audit
from tests.checkpoints import AST, save_checkpoint
from tests.encoders.helpers import encode, error, load, sound
from tests.export.helpers import command
from tests.test_docs import blocks, commands
from tests.workflow.programs import atlas

ADAPTER = "ast_adapter.py:AstEncoder"
ID = "MIT/ast-finetuned-audioset-10-10-0.4593"  # for which the folder ast stands in
EXACT = 2e-5

pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filter")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("ast")
    (home / "ast_adapter.py").write_text(blocks("docs/new-encoder.md", "python")[0])
    save_checkpoint(AST, home / "ast")
    return home


def plain(folder, waves):
    """Return transformers' own (clips, width) mean of each hidden state."""
    inputs = ASTFeatureExtractor.from_pretrained(folder)(
        waves, sampling_rate=16000, return_tensors="pt"
    )
    with torch.inference_mode():
        out = ASTModel.from_pretrained(folder)(**inputs, output_hidden_states=True)
    return [state.mean(dim=1).numpy() for state in out.hidden_states]


def test_it_conforms(home, capsys):
    _, words, _ = commands("docs/new-encoder.md", **{ID: "./ast"})
    with chdir(home):
        assert command(*words, "--device", "cpu") == 0
    shown = blocks("docs/new-encoder.md", "text")[0].splitlines()
    assert set(shown) - set(capsys.readouterr().out.splitlines()) == {"..."}


def test_its_window_is_all_that_the_model_hears(home):
    encoder = load(home / "ast", adapter=f"{home}/{ADAPTER}")
    window = encoder.window_samples
    wave = sound(1.25 * window / 16000, 16000)
    states = plain(home / "ast", [wave[:window], wave[window:], wave, wave[: window - 1]])
    head, tail, whole, shorter = zip(*states, strict=True)
    assert error(whole, head) < EXACT < error(shorter, head)
    expected = [0.8 * a + 0.2 * b for a, b in zip(head, tail, strict=True)]
    assert error(encode(encoder, [wave])[0], expected) < EXACT


def test_select_export_and_embed_equal_plain_transformers(home, demo_audio):
    *_, words = commands("docs/new-encoder.md", clips=demo_audio, **{f"ast={ID}": "./ast"})
    done = atlas(*words, "--precision", "float32", "--profile", "cpu", "--json", cwd=home)
    results, (record,) = home / "results", json.loads(done.stdout)
    (saved,) = yaml.safe_load((results / "config.yaml").read_text())["encoders"]
    assert saved["adapter"] == record["checkpoint"]["adapter"] == f"{home}/{ADAPTER}"
    clips = read_clips(results / "datasets/tones/clips.csv")
    waves = [load_audio(demo_audio / clip.clip_id, 16000) for clip in clips]
    store, expected = (
        open_store(results / "activations/ast/tones/clean.zarr"),
        plain(home / "ast", waves),
    )
    assert error([store.layer(layer) for layer in store.layers], expected) < EXACT

    model, out = home / "model", home / "out.zarr"
    assert command("export", results, "-e", "ast", "--layer", 1, "-o", model) == 0
    assert error(plain(model / "checkpoint", waves), expected[:2]) < EXACT
    assert command("embed", model, demo_audio, "--adapter", f"{home}/{ADAPTER}", "-o", out) == 0
    assert error([open_store(out).layer(1)], expected[1:2]) < EXACT

    shutil.copy(clips[0].path, model / "clip.wav")
    names = {}
    with chdir(model):
        exec(blocks(model / "README.md", "python")[0], names)
    assert error(names["vectors"], expected[1][:1]) < EXACT
    assert names["answers"][0] in {clip.label for clip in clips}


def test_the_audit_runs_it(home, demo_audio, tmp_path):
    encoders = [{"checkpoint": str(home / "ast"), "adapter": f"{home}/{ADAPTER}"}]
    found = audit(tmp_path, demo_audio, home / "ast", layers=["1"], encoders=encoders)
    # 2 by 4 patches of 16 by 16, two more tokens, and blocks of width 32 that expand to 48.
    stem, block = 2 * 8 * 256 * 32, 2 * 10 * 32 * (4 * 32 + 2 * 48 + 2 * 10)
    assert found["cost"]["operations"] == [stem + layer * block for layer in range(4)]
    clean, faint, loud = (
        open_store(tmp_path / name)
        for name in ("clean.zarr", "corrupted/noise_120.zarr", "corrupted/noise_-20.zarr")
    )
    expected = clean.layer(3)[[clean.clip_ids.index(clip) for clip in faint.clip_ids]]
    assert error([faint.layer(3)], [expected]) < 0.01 < error([loud.layer(3)], [expected])
    assert np.isfinite([row["strength"] for row in found["steering-1"]["steering"]]).all()
    assert found["steering-1"]["checkpoint"]["adapter"] == encoders[0]["adapter"]

"""An export in other tools: its ONNX graph, and transformers' pipeline."""

import json
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose

from atlas import CutEncoder, InputError, export_encoder, open_store
from atlas.analyses.head import CtcHead
from atlas.analyses.runs import Joining
from atlas.encoders.comparing import synthetic_sounds
from atlas.encoders.families.generic.encoder import GenericEncoder
from atlas.encoders.hardware import has_bfloat16
from atlas.export.manifest import TunedHead
from atlas.export.results import open_run
from atlas.export.writing import gather, write_export
from atlas.tasks.classify.probe import Probe
from atlas.tasks.detect.head import Detector
from atlas.tasks.regress.line import Line
from atlas.tasks.tag.tagger import Tagger
from atlas.tasks.transcribe.export import Transcriber
from tests.adapters import toy
from tests.checkpoints import WIDTH, save_checkpoint
from tests.encoders.helpers import sound
from tests.export.helpers import (
    card_code,
    command,
    make_results,
    make_table,
    piped,
    read_rows,
    run_card,
)
from tests.sounds import RATE, write_wav

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WAVE, NAMES = sound(0.283, RATE), ["a", '"é"', "c"]
ALONE = """\
import sys
sys.modules.update(dict.fromkeys(["atlas", "torch", "transformers", "onnx", "soxr"]))
{card}
wave = np.load(sys.argv[1])
print(json.dumps([about, classify(wave, 16000), *(x.tolist() for x in run(wave, 16000))]))
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return make_table(tmp_path_factory.mktemp("audio"), "ababab")


@pytest.fixture(scope="module")
def contents(results):
    return gather(open_run(results, "enc", None), 1)


@pytest.fixture(autouse=True)
def few_clips(monkeypatch):
    monkeypatch.setattr("atlas.export.writing.TRIED_CLIPS", 1)
    monkeypatch.setattr(GenericEncoder, "windows", (1,))


def arrays(answers, inputs=WIDTH):
    """Return a random mean, scale, weight and bias."""
    rng = np.random.default_rng(0)
    weight = rng.normal(0, inputs**-0.5, (answers, inputs))
    return rng.normal(0, 0.1, inputs), rng.uniform(0.5, 2, inputs), weight, rng.normal(size=answers)


def with_task(contents, task, head):
    record = contents.record.replace(task=task)
    return replace(contents, record=record, head=head, scores=None, calibration=None)


def test_onnxruntime_alone_gives_what_embed_does(results, tmp_path, capsys):
    cut, clip = tmp_path / "cut", write_wav(tmp_path / "clip.wav", sound(0.9, RATE))
    assert command("export", results, "-e", "enc", "--layer", 2, "--onnx", "-o", cut) == 0
    assert "25 ms or more, and reads the first 0.3 s" in capsys.readouterr().out
    assert command("embed", cut, clip, "-o", tmp_path / "out.zarr") == 0
    np.save(tmp_path / "wave.npy", sound(0.9, RATE))
    program = [sys.executable, "-c", ALONE.format(card=card_code(cut)[1]), tmp_path / "wave.npy"]
    about, name, vector, odds = json.loads(subprocess.check_output(program, cwd=cut))
    (row,) = read_rows(tmp_path / "out.predictions.csv")
    assert (about["sample_rate"], name) == (RATE, row["prediction"])
    assert_allclose(vector, open_store(tmp_path / "out.zarr").layer(2)[0], atol=1e-3)
    assert_allclose(odds, [float(row[f"probability:{x}"]) for x in about["classes"]], atol=1e-3)

    graph = (cut / "model.onnx").read_bytes()
    assert not [x for x in (str(tmp_path.parent), sys.prefix, "tracing.py") if x.encode() in graph]
    session = onnxruntime.InferenceSession(graph)
    ends = [(x.name, x.shape) for x in (*session.get_inputs(), *session.get_outputs())]
    assert ends == [("wave", [1, "samples"]), ("vector", [1, WIDTH]), ("probabilities", [1, 4])]
    with pytest.raises(ValueError, match="floats at 16000 Hz"):
        run_card(cut, 1)["embed"](WAVE, 8000)


@pytest.mark.parametrize(
    ("kind", "window", "layer"),
    [
        ("whisper", "padded", 1),
        ("whisper", "trimmed", 3),
        ("wavlm-large", "padded", 3),
        ("data2vec", "padded", 0),
        ("clap-fused", "padded", 1),
        ("conformer", "padded", 1),
    ],
)
def test_each_family_makes_a_graph(kind, window, layer, table, tmp_path):
    crop = {} if window == "trimmed" else {"max_seconds": 0.2}
    make_results(tmp_path, save_checkpoint(kind, tmp_path / "whole"), table, window, crop)
    made = export_encoder(tmp_path, "enc", cut := tmp_path / "cut", layer=layer, onnx=True)
    rate, card = made["model"]["sample_rate"], run_card(cut, 1)
    model, wave = CutEncoder(cut, sample_rate=rate), sound(0.151, rate)
    (odds,) = model.predict_proba([wave])
    assert_allclose(card["embed"](wave, rate), model.transform([wave])[0], atol=1e-4)
    assert_allclose(card["answers"](wave, rate), odds, atol=1e-3)
    if kind.startswith("clap") or window == "trimmed":
        assert "Do not use `pipeline" in (cut / "README.md").read_text()
        with pytest.raises(AttributeError, match="would answer at random"):
            piped(cut, wave, "ab")
    else:
        assert_allclose(piped(cut, wave, "ab"), odds, atol=1e-3)
    for samples in () if crop else (399, 480_001):
        with pytest.raises(Exception, match="must have 400 to 480000 samples"):
            card["embed"](np.zeros(samples), rate)


def test_the_graph_has_the_tuned_head_and_the_pipeline_the_plain_one(contents, tmp_path):
    plain, head = Probe(NAMES, *arrays(3)), Probe(NAMES, *arrays(3, 4 * WIDTH))
    tuned = TunedHead(layers=[1, 3], statistics=["mean", "std"], c=1, scores=None, calibration=None)
    write_export(replace(contents, head=plain, tuned=(head, tuned)), cut := tmp_path / "cut", True)
    model = CutEncoder(cut, sample_rate=RATE)
    vector, odds = run_card(cut, 1)["run"](WAVE, RATE)
    assert_allclose(vector, model.transform([WAVE])[0], atol=1e-4)
    assert_allclose(odds, model.predict_proba([WAVE])[0], atol=1e-4)
    assert_allclose(piped(cut, WAVE, NAMES), plain.predict_proba([vector])[0], atol=1e-4)
    assert "gives the plain probe's probabilities" in (cut / "README.md").read_text()

    # An earlier card reads `last_hidden_state`, which a cut at the tuned head's layer would move.
    write_export(replace(contents, head=plain), tmp_path / "plain")
    earlier = {}
    with chdir(cut):
        exec(card_code(tmp_path / "plain")[0], earlier)
    for card in (earlier, run_card(cut)):
        assert_allclose(card["embed"](WAVE, RATE), vector, atol=1e-4)
    assert_allclose(head.predict_proba([card["read"](WAVE, RATE)])[0], odds, atol=1e-4)
    assert "tuned" not in write_export(contents, cut)
    assert not (cut / "checkpoint").exists()


def test_tags_and_numbers(contents, tmp_path):
    tagger = Tagger(NAMES, *arrays(3), threshold=np.array([0.01, 0.99, 0.02]))
    write_export(with_task(contents, "tag", tagger), cut := tmp_path / "cut", True)
    card = run_card(cut, 1)
    (odds,) = tagger.predict_proba([vector := card["embed"](WAVE, RATE)])
    assert card["tag"](WAVE, RATE) == ["a", "c"]
    assert_allclose([card["answers"](WAVE, RATE), piped(cut, WAVE, NAMES)], [odds] * 2, atol=1e-4)

    mean, scale, (weight,), _ = arrays(1)
    weight = 1e5 * weight  # a large unit, and an answer near 0 for a sound that the export tries
    tried = card["embed"](np.concatenate(synthetic_sounds(RATE))[:400], RATE)
    line = Line(mean, scale, weight, -np.atleast_1d((tried - mean) / scale @ weight), np.ones(1))
    write_export(with_task(contents, "regress", line), cut, True)
    found = run_card(cut, 1)["regress"](WAVE, RATE), *piped(cut, WAVE, ["prediction"])
    assert_allclose(found, line.predict([vector] * 2), atol=1e5 * 2e-5)


def test_heads_of_frames_answer_for_each_frame_that_holds_audio(tiny_whisper, table, tmp_path):
    make_results(tmp_path, tiny_whisper, table, dataset={"max_seconds": 0.5})
    contents, cut = gather(open_run(tmp_path, "enc", None), 0), tmp_path / "cut"
    *rest, _ = (x.astype(np.float32) for x in arrays(4))
    head = Transcriber(CtcHead(NAMES, *rest, np.zeros(4, np.float32)))
    assert not write_export(with_task(contents, "transcribe", head), cut, True)["pipeline"]
    card = run_card(cut, 1)
    assert card["answers"](WAVE, RATE).shape == (15, 4)
    (text,) = CutEncoder(cut, sample_rate=RATE).transcribe([WAVE])
    assert card["transcribe"](WAVE, RATE) == text != ""

    head = Detector(NAMES, [Joining(1, 0.5, 1)] * 3, 0.0, 0.02, *arrays(3))
    write_export(with_task(contents, "detect", head), cut, True)
    found = run_card(cut, 1)["detect"](WAVE, RATE)
    expected = run_card(cut)["detect"](WAVE, RATE)
    assert [event[:3] for event in found] == [event[:3] for event in expected] != []


def test_without_a_head_and_with_weights_too_large_for_one_file(contents, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas.export.graph.MOST_BYTES", 1000)
    splits = contents.record.splits
    splits = splits | {"train": splits["train"].replace(labelled=0)}
    unlabelled = replace(contents, record=contents.record.replace(splits=splits))
    made = write_export(with_task(unlabelled, "classify", None), tmp_path / "cut", True)
    assert {"model.onnx", "model.onnx.data"} <= made["files"].keys()
    cut = (tmp_path / "cut").rename(tmp_path / "moved")
    assert len({file.stat().st_mode for file in cut.iterdir()}) == 1
    (vector,) = run_card(cut, 1)["run"](WAVE, RATE)
    assert_allclose(vector, CutEncoder(cut, sample_rate=RATE).transform([WAVE])[0], atol=1e-4)
    with pytest.raises(AttributeError, match="would answer at random"):
        piped(cut, WAVE, NAMES)


def test_after_a_mixed_run_embed_agrees_with_the_graph_unless_asked(contents, tmp_path):
    settings = contents.record.settings.replace(precision="mixed", dtype="bfloat16")
    mixed = replace(contents, record=contents.record.replace(settings=settings))
    graph = write_export(mixed, cut := tmp_path / "cut", True)["onnx"]
    with pytest.warns(UserWarning, match="used bfloat16, and this one uses float32"):
        vectors = CutEncoder(cut, sample_rate=RATE).transform([WAVE])
    assert_allclose(run_card(cut, 1)["embed"](WAVE, RATE), vectors[0], atol=1e-4)
    if has_bfloat16(torch.device("cpu")):
        apart = graph["mixed_differences"]["vector"]
        assert apart > 20 * graph["differences"]["vector"]
        assert f"up to {apart:g} in the vector" in (cut / "README.md").read_text()


def test_an_adapter_needs_torch_operations_that_hold_at_every_length(table, tmp_path, capfd):
    np.save(
        (folder := tmp_path / "toy").mkdir() or folder / "weights", np.eye(80, dtype="f4")[None]
    )
    ways = {
        "Fixed": "wave[: len(wave) // HOP * HOP].view(-1, HOP).abs()",
        "Right": "wave[: wave.shape[0] // HOP * HOP].view(-1, HOP).abs()",
        "Unknown": "wave[: wave.shape[0] // HOP * HOP].view(-1, HOP).abs().mT.mT",
    }
    method = "class {}(Toy):\n    def prepare_tensor(self, wave):\n        return {}\n"
    code = "".join(method.format(*way) for way in ways.items())
    (file := tmp_path / "mine.py").write_text(f"from {toy.__name__} import HOP, Toy\n{code}")

    def export(name):
        encoder = {"name": "enc", "checkpoint": str(folder), "adapter": f"{file}:{name}"}
        make_results(tmp_path / name, folder, table, encoders=[encoder])
        return export_encoder(tmp_path / name, "enc", tmp_path / "cut", layer=0, onnx=True)

    first = export("Right")
    expected = np.abs(WAVE[:4480]).reshape(-1, 80).mean(axis=0)
    assert_allclose(run_card(tmp_path / "cut", 1)["embed"](WAVE, 8000), expected, atol=1e-6)
    with pytest.raises(InputError, match=r"by code outside torch.*`prepare_tensor`"):
        export("Toy")
    with pytest.raises(InputError, match="cannot become an ONNX graph"):
        export("Fixed")
    with pytest.raises(InputError, match="aten::mT"):
        export("Unknown")
    assert capfd.readouterr().out == ""
    assert json.loads((tmp_path / "cut/export.json").read_bytes()) == first


def test_a_graph_that_is_wrong_at_one_length_is_refused(contents, tmp_path, monkeypatch):
    def pooled(rows, statistic):
        return rows[:10].mean(dim=0)

    monkeypatch.setattr("atlas.export.graph._pooled", pooled)
    with pytest.raises(InputError, match=r"on a clip of 0\.3 s, its `vector` would be \S+ from"):
        write_export(contents, tmp_path / "cut", True)
    assert not list(tmp_path.iterdir())


def test_a_missing_exporter_is_named_before_any_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert command("export", tmp_path / "none", "-e", "enc", "--onnx", "-o", tmp_path / "cut") == 2
    assert "pip install onnx onnxruntime" in capsys.readouterr().err

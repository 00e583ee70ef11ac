"""A failure shows its cause, with the right exit status and no traceback."""

import json
import shutil
import signal
import subprocess

import pytest
from safetensors.numpy import load_file, save_file

from atlas.workflow.guard import take_lock
from tests.workflow.programs import BIN, REPOSITORY, atlas, call


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-e", "whisper-smal"], "Did you mean 'whisper-small'?"),
        (["--set", "probe.fold=3"], "Did you mean 'folds'?"),
        (["--max-seconds", "-1"], "max_seconds"),
        (["--label", "species"], "no column 'species'"),
        (["--profile", "cpus"], "Did you mean 'cpu'?"),
        (["--precision", "half"], "'half'"),
        (["-o", __file__], "not a writable folder"),
    ],
)
def test_a_wrong_option_leaves_no_trace(options, cause, demo_audio, tiny_wav2vec2, tmp_path):
    results = tmp_path / "results"
    done = atlas("select", demo_audio, "-e", tiny_wav2vec2, "-o", results, *options, status=2)
    assert cause in done.stderr
    assert (done.stdout, results.exists()) == ("", False)


def test_too_many_unreadable_clips_stop_the_run_and_are_listed(demo_audio, tiny_wav2vec2, tmp_path):
    audio = shutil.copytree(demo_audio, tmp_path / "tones")
    for clip in audio.glob("*/0[01].wav"):
        clip.write_bytes(b"")
    done = atlas("select", audio, "-e", tiny_wav2vec2, "-o", tmp_path / "out", "--json", status=2)
    assert "8 of 40 clips cannot be read" in done.stderr
    assert "Error in rule" not in done.stderr
    assert (tmp_path / "out/datasets/tones/skipped.csv").read_text().count("empty file") == 8
    assert not (tmp_path / "out/config.yaml").exists()


def test_a_failed_job_names_its_cause_and_its_log(demo_audio, tiny_wav2vec2, tmp_path):
    broken = shutil.copytree(tiny_wav2vec2, tmp_path / "broken")
    weights = load_file(broken / "model.safetensors")
    name = next(n for n in weights if n.endswith("layers.1.feed_forward.output_dense.bias"))
    weights[name][0] = float("nan")
    save_file(weights, broken / "model.safetensors")
    done = atlas("select", demo_audio, "-e", broken, "-o", tmp_path / "out", status=1)
    assert "00.wav at layer 2" in done.stderr
    assert str(tmp_path / "out/logs/extract/broken/tones.log") in done.stderr
    assert not (tmp_path / "out/activations/broken/tones/clean.zarr").exists()


def test_a_second_run_in_one_folder_is_refused(demo_audio, tiny_wav2vec2, tmp_path):
    with take_lock(tmp_path, "workflow"):
        done = atlas("select", demo_audio, "-e", tiny_wav2vec2, "-o", tmp_path, status=1)
    assert "Another run is working" in done.stderr
    assert not (tmp_path / "datasets/tones/clips.csv").exists()


def test_a_stopped_run_finishes_when_it_is_run_again(demo_audio, tiny_wav2vec2, tmp_path):
    arguments = ["select", demo_audio, "-e", tiny_wav2vec2, "-o", tmp_path, "--json"]
    with subprocess.Popen([BIN / "audio-atlas", *arguments], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"Checking"))
        process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 1
    assert not (tmp_path / "records/tiny/tones.json").exists()
    assert json.loads(atlas(*arguments).stdout)[0]["clips"]["used"] == 40


def test_plain_snakemake_explains_a_wrong_config(tmp_path):
    (tmp_path / "mine.yaml").write_text("encoder: [whisper-tiny]\n")
    files = ["--snakefile", REPOSITORY / "Snakefile", "--configfile", "mine.yaml"]
    done = call("snakemake", "--cores", 1, *files, cwd=tmp_path, status=2)
    assert "mine.yaml: unknown key 'encoder'. Did you mean 'encoders'?" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["selct"], "Did you mean 'select'?"), (["--", "--no-such-flag"], "--no-such-flag")],
)
def test_run_refuses_wrong_words(words, cause, demo_audio, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"encoders: [whisper-tiny]\ndatasets: [{demo_audio}]\n")
    assert cause in atlas("run", "--configfile", "mine.yaml", *words, cwd=tmp_path, status=2).stderr

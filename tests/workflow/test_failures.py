"""A failure shows its cause, with the right exit status and no traceback."""

import json
import os
import shutil
import signal
import subprocess
from functools import partial

import pytest
from safetensors.numpy import load_file, save_file

from atlas.workflow.runner import Run, _cause
from tests.workflow.programs import BIN, REPOSITORY, atlas, call

KILL_JOBS = """
import os, sys
def kill(event, arguments):
    if event == "compile" and "/.snakemake/scripts/" in str(arguments[1]):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
"""
NO_ROOM_FOR_SCRIPTS = """
import errno, os, sys
def refuse(event, arguments):
    if event == "open" and ".snakemake/scripts/" in str(arguments[0]):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
sys.addaudithook(refuse)
"""
OWN_LOGGER = """
from snakemake_interface_logger_plugins.base import LogHandlerBase
class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = needs_rulegraph = has_formatter = has_filter = False
    def emit(self, record):
        print("mine heard", getattr(record, "event", None))
"""


@pytest.fixture
def run(demo_audio, tiny_wav2vec2, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"encoders: [{tiny_wav2vec2}]\ndatasets: [{demo_audio}]\n")
    return partial(atlas, "run", "--configfile", "mine.yaml", cwd=tmp_path)


def first_on_path(folder):
    path = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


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


def test_a_stopped_run_finishes_when_it_is_run_again(demo_audio, tiny_wav2vec2, tmp_path):
    arguments = ["select", demo_audio, "-e", tiny_wav2vec2, "-o", tmp_path, "--json"]
    with subprocess.Popen([BIN / "audio-atlas", *arguments], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"Extracting"))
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
def test_run_refuses_wrong_words(words, cause, run):
    assert cause in run(*words, status=2).stderr


def test_a_job_killed_at_its_start_is_named(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(KILL_JOBS)
    done = run("--", "--until", "clips", env=first_on_path(tmp_path), status=1)
    assert "The job clips could not start: it was killed" in done.stderr


def test_a_crash_is_not_taken_for_a_lack_of_memory(tmp_path):
    with (log := tmp_path / "job.log").open("w") as file:
        code = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()"
        subprocess.run([BIN / "python", "-X", "faulthandler", "-c", code], stderr=file)
    run = Run(running={"descriptors (tones)": str(log)})
    assert "descriptors (tones) crashed inside a library" in str(_cause(run, log))
    log.write_text("")
    assert "descriptors (tones) was killed" in str(_cause(run, log))


def test_a_full_disk_that_only_snakemake_meets_is_named(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_ROOM_FOR_SCRIPTS)
    done = run("--", "--until", "clips", env=first_on_path(tmp_path), status=1)
    assert "The disk or quota of" in done.stderr


def test_any_other_error_of_snakemake_is_shown(run):
    done = run("--", "--forcerun", "no_such_rule", status=1)
    assert "Snakemake stopped" in done.stderr
    assert "no_such_rule" in done.stderr


def test_a_users_own_logger_is_kept(run, tmp_path):
    (plugin := tmp_path / "snakemake_logger_plugin_mine").mkdir()
    (plugin / "__init__.py").write_text(OWN_LOGGER)
    (tmp_path / "sitecustomize.py").write_text(KILL_JOBS)
    words = ["--until", "clips", "--logger", "mine"]
    done = run("--", *words, env=first_on_path(tmp_path), status=1)
    assert "The job clips could not start" in done.stderr
    assert "mine heard job_error" in (tmp_path / "results/logs/snakemake.log").read_text()


@pytest.mark.parametrize(
    ("flag", "start"),
    [
        ("--dry-run", "Job stats:"),
        ("--dag", "digraph"),
        ("--summary", "output_file"),
        ("--help", "usage: "),
    ],
)
def test_an_answer_of_snakemake_comes_without_its_preamble(flag, start, run):
    assert run("select", "--", flag).stdout.startswith(start)

"""The manual's commands and code as typed, with tiny checkpoints under the real names."""

import os
import re
import shlex
import shutil
from contextlib import chdir

import huggingface_hub
import pandas as pd
import pytest
import typer
import yaml

from atlas.cli.options import app
from atlas.encoders.presets import PRESETS
from tests.detection.scenes import write_recordings
from tests.export.helpers import command, read_rows
from tests.test_docs import PAGES, ROOT, blocks, commands
from tests.warm.server import warm_jobs
from tests.workflow.grid import quick_settings, write_corpora
from tests.workflow.programs import atlas, planned_jobs

COMMIT = "0" * 40


@pytest.fixture(scope="module")
def home(tmp_path_factory, demo_audio, tiny_wav2vec2, tiny_whisper):
    home = tmp_path_factory.mktemp("manual")
    for preset, model in {
        "wav2vec2-base-960h": tiny_wav2vec2,
        **dict.fromkeys(("whisper-tiny", "whisper-base", "whisper-small"), tiny_whisper),
    }.items():
        cached = home / "hub" / f"models--{PRESETS[preset].replace('/', '--')}"
        shutil.copytree(model, cached / "snapshots" / COMMIT)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(COMMIT)
    shutil.copytree(demo_audio, home / "demo/synthetic-voices")
    shutil.copytree(demo_audio / "rising", home / "new-clips")
    shutil.copy(demo_audio / "rising/00.wav", home / "clip.wav")
    (home / "results").mkdir()
    quick = {key: value for key, value in quick_settings().items() if key != "layers"}
    (home / "results/config.yaml").write_text(yaml.safe_dump(quick))  # the default layers
    return home


@pytest.fixture(scope="module")
def run(home):
    offline = os.environ | {"HF_HUB_CACHE": str(home / "hub"), "HF_HUB_OFFLINE": "1"}
    with warm_jobs(offline) as warm:

        def run(*words, inside="."):
            heavy = words[0] in ("export", "embed")
            return atlas(*words, cwd=home / inside, env=offline | warm, warm=heavy).stdout

        yield run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_has_options_that_exist(page):
    program = typer.main.get_command(app)
    for name, *words in commands(page):
        assert program.commands[name].make_context(name, words).params


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_readme_runs_and_then_the_code_that_reads_its_results(home, run, monkeypatch):
    printed = {words[0]: run(*words) for words in commands("README.md")}
    assert list(printed) == ["select", "audit", "export", "embed"]
    assert f"Report: {home}/results/report/index.html" in printed["select"]
    assert "Tables: " in printed["audit"]
    page = (home / "results/report/index.html").read_text()
    (offered,) = re.findall("<code>audio-atlas (.*)</code>", page)
    run(*shlex.split(offered), inside="results")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(home / "hub"))
    paths = sorted(home.glob("demo/synthetic-voices/*/*.wav"))
    names = {"paths": paths, "labels": [p.parent.name for p in paths], "new_paths": paths[:3]}
    with chdir(home):
        exec(*blocks("README.md", "python"), names)
        assert names["vectors"].shape == (3, 32)
        exec("".join(blocks("docs/python.md", "python")[2:]), names)
        assert names["labels"][0] in names["model"].classes
        assert names["rebuilt"].shape == (40, 32)
        assert names["firing"].shape[0] == len(names["times"]) == 19
        assert names["firing"].max() > 0
        assert names["odds"].shape == (1, 4)
        assert abs(names["pushed"].transform(paths) - names["model"].transform(paths)).max() > 0.01


def test_the_tutorial_leads_from_no_labels_to_a_served_model(
    home, run, demo_audio, tmp_path, monkeypatch, capsys
):
    truth = {}
    (tmp_path / "sounds").mkdir()
    for n, clip in enumerate(sorted(demo_audio.glob("*/*.wav"))):
        truth[str(shutil.copy(clip, tmp_path / f"sounds/{n}.wav"))] = clip.parent.name
    shutil.copytree(home / "new-clips", tmp_path / "new-sounds")
    shutil.copy(home / "clip.wav", tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(home / "hub"))
    monkeypatch.chdir(tmp_path)
    propose, suggest, select, *shipping = commands("docs/tutorial.md")
    shown = "".join(blocks("docs/tutorial.md", "text"))
    assert "Proposal: read layer" in run(*propose, inside=tmp_path)
    assert command(*suggest) == 0
    table = pd.read_csv(select[1])
    table.assign(label=table["path"].map(truth)).to_csv(select[1], index=False)
    assert "Read layer " in run(*select, inside=tmp_path)
    assert [command(*words) for words in shipping] == [0, 0]
    first = read_rows(tmp_path / "new.predictions.csv")[0]
    assert ",".join([*first][:4]) in shown

    exec(*blocks("docs/tutorial.md", "python"), served := {})
    assert served["probabilities"].max() == pytest.approx(float(first["probability"]), abs=1e-3)
    assert capsys.readouterr().out.split()[-2] == first["prediction"]


def test_the_guide_to_long_recordings_finds_their_events(home, run, tmp_path, monkeypatch):
    write_recordings(tmp_path / "recordings", [8] * 5)
    events = write_recordings(tmp_path / "new-recordings", [8])["0.wav"]
    select, *shipping = commands("docs/long-recordings.md")
    assert "log-mel spectrogram scores" in run(*select, inside=tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(home / "hub"))
    monkeypatch.chdir(tmp_path)
    assert [command(*words) for words in shipping] == [0, 0]
    found = read_rows(tmp_path / "found/detections.csv")
    assert ",".join(found[0]) in blocks("docs/long-recordings.md", "text")[-1]
    assert {row["label"] for row in found} == {label for *_, label in events}
    assert (tmp_path / "found/detections.audacity/0.txt").is_file()


def test_the_guide_to_a_new_encoder_takes_an_id(run, demo_audio, tmp_path):
    """tests/adapters/test_example.py follows the rest of it."""
    words = next(commands("docs/new-encoder.md", clips=demo_audio))
    assert "Read layer " in run(*words, inside=tmp_path)
    assert (tmp_path / "results/records/base/tones.json").is_file()


def test_the_guide_to_a_cluster_plans_its_jobs(run, demo_audio, tmp_path):
    file = shutil.copytree(ROOT / "profiles/slurm", tmp_path / "my-site") / "config.yaml"
    file.write_text(file.read_text() + "".join(blocks("docs/cluster.md", "yaml")[:2]))
    (words,) = commands("docs/cluster.md", clips=demo_audio)
    assert planned_jobs(run(*words, inside=tmp_path))["corrupt"] == 1


def test_the_config_pages_file_plans_its_grid(home, run):
    write_corpora(home)
    rows = [f"{path},{path.parent.name}" for path in home.glob("demo/synthetic-voices/*/*.wav")]
    (home / "calls.csv").write_text("\n".join(["path,species", *rows]))
    config = yaml.safe_load(*blocks("docs/config.md", "yaml")) | {"output": "planned"}
    (home / "atlas.yaml").write_text(yaml.safe_dump(config))
    assert planned_jobs(run(*next(commands("docs/config.md")), "--dry-run"))["extract"] == 4

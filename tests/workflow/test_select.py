"""The main job from end to end, on tiny checkpoints."""

import csv
import json
import shutil

import numpy as np
import pytest
import yaml
import zarr
from matplotlib.image import imread

from atlas import LayerSelector
from atlas.cli.commands import _early
from atlas.report.progress import Display
from tests.workflow.programs import REPOSITORY, atlas, call, written_at

RECORD = "records/tiny/tones.json"


@pytest.fixture(scope="module")
def first(tmp_path_factory, demo_audio, tiny_wav2vec2):
    """The first run, into a folder whose name a shell or Snakemake could misread."""
    home = tmp_path_factory.mktemp("home")
    results = home / "my results ($x) é"
    command = ["select", demo_audio, "-e", tiny_wav2vec2, "-o", results.name, "--profile", "cpu"]
    done = atlas(*command, cwd=home)
    return results, json.loads((results / RECORD).read_text()), done


def test_the_terminal_gets_the_answer_and_the_log_gets_the_chatter(first):
    results, record, done = first
    assert record["summary"].startswith(f"Read layer {record['selected_layer']} of 3")
    assert record["summary"] in done.stdout
    assert all(f"{row['test_score']:.3f}" in done.stdout for row in record["layers"])
    said = [line for line in done.stderr.splitlines() if not line.endswith(" left")]
    assert said == ["Extracting tiny on tones ..."]
    assert "rule" not in done.stdout + done.stderr
    assert "rule extract" in (results / "logs/snakemake.log").read_text()
    assert list(results.parent.iterdir()) == [results]


def test_the_same_command_again_answers_without_snakemake(first):
    results, _, done = first
    logs = written_at(results, "logs/**/*")
    again = atlas(*done.args[1:], cwd=results.parent)
    assert (again.stdout, again.stderr) == (done.stdout, "")
    assert written_at(results, "logs/**/*") == logs


def test_an_early_answer_has_its_warnings_and_keeps_out_of_json(first, tmp_path, capsys):
    (file := tmp_path / "answer.json").write_text(json.dumps(first[1] | {"warnings": ["A leak."]}))
    said = f"tiny on tones, before its audit: {first[1]['summary']}\nWarning: A leak.\n"
    for as_json, expected in ((False, (said, "")), (True, ("", said))):
        _early(as_json)(file, Display())
        assert capsys.readouterr() == expected


def test_the_results_folder_keeps_the_contract(first):
    results, record, _ = first
    with open(results / "datasets/tones/clips.csv") as file:
        rows = list(csv.DictReader(file))
    columns = ["clip_id", "path", "label", "transcript", "group", "split", "seconds", "sha256"]
    assert list(rows[0])[:8] == columns
    assert (results / "datasets/tones/skipped.csv").read_text().split() == ["path,reason"]
    store = zarr.open_group(results / "activations/tiny/tones/clean.zarr", mode="r")
    assert list(store["clip_id"][:]) == [row["clip_id"] for row in rows]
    assert (store["layer_03"].shape, store["layer_03"].dtype) == ((40, 32), np.float32)
    metrics = [json.loads(path.read_text()) for path in results.glob("metrics/tiny/tones/*.json")]
    assert len(metrics) == 4
    for made in (record, dict(store.attrs), *metrics):
        assert made["format_version"] == 1
        assert "cost" in made or made["settings"]["seed"] == 0  # a cost draws nothing at random
        assert made["checkpoint"]["family"] == "wav2vec2"
        assert "torch" in made["versions"]
    assert record["clips"] == {"used": 40, "skipped": 0}
    assert imread(results / "figures/tiny/tones/layers.png").std() > 0.05


def test_plain_snakemake_gives_the_same_record(first, demo_audio, tiny_wav2vec2, tmp_path):
    shutil.copytree(demo_audio, tmp_path / "tones")
    config = {"output": "out", "encoders": [str(tiny_wav2vec2)], "datasets": [{"path": "tones"}]}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
    files = ["--snakefile", REPOSITORY / "Snakefile", "--profile", REPOSITORY / "profiles/cpu"]
    call("snakemake", "select", *files, "--configfile", "mine.yaml", cwd=tmp_path)
    assert json.loads((tmp_path / "out" / RECORD).read_text()) == first[1]

    before = written_at(tmp_path / "out", "records/*/*")
    done = atlas(
        "run", "select", "--configfile", "mine.yaml", "--json", "--", "--cores", 1, cwd=tmp_path
    )
    assert json.loads(done.stdout) == [first[1]]
    assert written_at(tmp_path / "out", "records/*/*") == before


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_python_gives_the_same_record(first, demo_audio, tiny_wav2vec2):
    assert LayerSelector(tiny_wav2vec2, device="cpu").fit(demo_audio).record_ == first[1]


def test_a_results_folder_grows_and_reruns_only_what_changed(
    demo_audio, tiny_wav2vec2, tiny_whisper, tmp_path
):
    audio, results = shutil.copytree(demo_audio, tmp_path / "tones"), tmp_path / "results"
    common = ["select", audio, "-o", results, "--json"]

    planned = atlas(*common[:-1], "-e", tiny_wav2vec2, "--dry-run")
    assert planned.stdout.count("\nextract ") == 1
    assert "rule extract" not in planned.stdout
    assert f"{results}/logs/snakemake.log" in planned.stdout
    assert "rule extract" in (results / "logs/snakemake.log").read_text()
    assert not (results / "config.yaml").exists()
    assert not (results / "activations").exists()

    atlas(*common, "-e", tiny_wav2vec2)
    stores = written_at(results, "activations/tiny/**/*")
    options = ["--whisper-window", "trimmed", "--set", "probe.c=0.01"]
    done = atlas(*common, "-e", tiny_whisper, *options)
    (whisper,) = json.loads(done.stdout)
    assert (whisper["encoder"], whisper["settings"]["whisper_window"]) == ("murmur", "trimmed")
    assert "probe.c changed from 1.0 to 0.01" in done.stderr
    assert json.loads((results / RECORD).read_text())["settings"]["c"] == 0.01
    assert written_at(results, "activations/tiny/**/*") == stores

    (audio / "rising/00.wav").write_bytes(b"not audio")
    done = atlas(*common, "-e", "murmur")
    assert json.loads(done.stdout)[0]["clips"] == {"used": 39, "skipped": 1}
    assert "39 of 39 clips are in the cache" in done.stderr
    assert "Extracting" not in done.stderr
    assert "00.wav" in (results / "datasets/tones/skipped.csv").read_text()


def test_without_labels_the_answer_is_a_proposal(demo_audio, tiny_wav2vec2, tmp_path):
    name = "[b]$x$ 'a' & b"
    done = atlas(
        "select", demo_audio / "rising", "-e", tiny_wav2vec2, "-o", tmp_path, "--name", name
    )
    record = json.loads((tmp_path / f"records/tiny/{name}.json").read_text())
    assert "Proposal: read layer" in done.stdout
    assert f"tiny on {name}" in done.stdout
    assert (record["method"], record["gain"]) == ("prior", None)
    assert {row["test_score"] for row in record["layers"]} == {None}

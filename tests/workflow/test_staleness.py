"""An old record is never given as the answer to a new question."""

import json
import os
import shutil

import pytest
import zarr

from tests.workflow.programs import atlas, planned_jobs, written_at


def test_a_command_that_failed_fails_again(results, demo_audio, tiny_wav2vec2):
    words = ["select", demo_audio, "-e", tiny_wav2vec2, "-o", results]
    words += ["--set", "seed=5", "--precision", "float32", "--profile", "workstation"]
    for _ in range(2):
        done = atlas(*words, status=2, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
        assert "no CUDA device. Run on the processor with --profile cpu" in done.stderr
        assert (results / "records/tiny/tones.json").exists()


def test_a_copy_without_hidden_folders_notices_a_change(results, demo_audio, tiny_wav2vec2):
    shutil.rmtree(results / ".snakemake")
    done = atlas("select", demo_audio, "-e", tiny_wav2vec2, "-o", results, "--json")
    assert json.loads(done.stdout)[0]["settings"]["seed"] == 0
    assert "tiny on tones was run again, because of a change of seed from 5 to 0" in done.stderr
    assert "40 of 40 clips are in the cache" in done.stderr


def test_a_deleted_store_is_made_again(results, demo_audio, tiny_wav2vec2):
    words = [
        "select",
        demo_audio,
        "-e",
        tiny_wav2vec2,
        "-o",
        results,
        "--set",
        "seed=5",
        "--dry-run",
    ]
    assert "Nothing to be done" in atlas(*words).stdout
    shutil.rmtree(results / "activations")
    assert planned_jobs(atlas(*words).stdout)["extract"] == 1


def test_another_corpus_cannot_take_a_name_that_a_config_file_gave(
    results, demo_audio, tiny_wav2vec2
):
    words = [demo_audio / "rising", "--name", "tones", "-e", tiny_wav2vec2, "-o", results]
    assert f"named 'tones' that come from {demo_audio}" in atlas("select", *words, status=2).stderr


def test_a_broken_earlier_entry_does_not_block_a_command(results, demo_audio, tiny_wav2vec2):
    (results / "config.yaml").write_text(f"encoders: [{demo_audio}]\ndatasets: [/no/such/audio]\n")
    done = atlas("select", demo_audio, "-e", tiny_wav2vec2, "-o", results, "--dry-run")
    assert done.stderr.count("are not kept current") == 2


def test_a_job_that_cannot_import_its_stage_names_its_cause(
    results, demo_audio, tiny_wav2vec2, tmp_path
):
    (tmp_path / "seaborn.py").write_text("raise ImportError('a broken installation')")
    shutil.rmtree(results / "figures")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    words = ["select", demo_audio, "-e", tiny_wav2vec2, "-o", results, "--set", "seed=5"]
    done = atlas(*words, status=1, env={**os.environ, "PYTHONPATH": path})
    assert "figure (tiny on tones) failed: ImportError: a broken installation" in done.stderr


@pytest.mark.filterwarnings("error")
def test_plain_zarr_lists_a_store_without_a_warning(finished):
    store = zarr.open_group(finished / "activations/tiny/tones/clean.zarr", mode="r")
    assert sorted(store) == ["clip_id", *(f"layer_0{n}" for n in range(4))]


def test_harmed_pages_are_made_again_and_nothing_of_the_user_is_lost(results, finished):
    config = shutil.copy(finished.with_name("mine.yaml"), results.parent)
    words = ["run", "select", "--configfile", config]
    page, mine = results / "report/cells/tiny/tones/index.html", results / "report/assets/mine.css"
    whole, timings = page.read_bytes(), written_at(results, "timings/[!op]*/**/*.tsv")
    os.truncate(page, 500)
    mine.write_text("mine")
    done = atlas(*words, "--dry-run", cwd=results.parent)
    assert planned_jobs(done.stdout).keys() == {"page", "overview", "select"}
    assert (page.stat().st_size, (results / "set-aside").exists()) == (500, False)

    done = atlas(*words, cwd=results.parent)
    assert "made again: report/cells/tiny/tones/index.html" in done.stderr
    (kept,) = results.glob("set-aside/**/*.*ml")
    assert (page.read_bytes(), kept.read_bytes(), mine.read_text()) == (whole, whole[:500], "mine")
    assert written_at(results, "timings/[!op]*/**/*.tsv") == timings

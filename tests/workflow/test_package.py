import os
import subprocess

import pytest

import atlas
from tests.workflow.programs import REPOSITORY, call
from tests.workflow.results import contents, differences


def install(source, site):
    """Return the installed files. What the package needs is in this environment already."""
    alone = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    call("python", "-m", "pip", "install", *alone, "--target", site, source, cwd=site.parent)
    files = (path for path in (site / "atlas").rglob("*") if path.is_file())
    return {path.relative_to(site): path.read_bytes() for path in files}


def test_a_wheel_and_a_git_url_install_the_same_working_command(
    finished, demo_audio, tiny_wav2vec2, tmp_path
):
    call("python", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=REPOSITORY)
    git = ["git", "--git-dir", tmp_path / "clone", "-c", "user.name=test", "-c", "user.email=test"]
    subprocess.run([*git, "init", "--bare"], check=True)
    for words in (["add", "--all"], ["commit", "--quiet", "--message", "The working tree"]):
        subprocess.run([*git, "--work-tree", ".", *words], cwd=REPOSITORY, check=True)
    wheel, site = tmp_path / "from-wheel", tmp_path / "from-git"
    files = install(next(tmp_path.glob("*.whl")), wheel)
    assert files == install(f"git+{(tmp_path / 'clone').as_uri()}", site)

    def select(site, *more):
        words = [
            demo_audio,
            "-e",
            tiny_wav2vec2,
            "-o",
            "out",
            "--set",
            "seed=5",
            "--profile",
            "cpu",
        ]
        env = {**os.environ, "PYTHONPATH": str(site)}
        return call(site / "bin/audio-atlas", "select", *words, *more, cwd=tmp_path, env=env)

    for heavy in ("torch", "transformers"):
        (wheel / f"{heavy}.py").write_text(f"raise ImportError('planning imported {heavy}')")
    assert "\nprobes " in select(wheel, "--dry-run").stdout
    select(site)
    assert differences(contents(tmp_path / "out"), contents(finished)) == []
    log = (tmp_path / "out/logs/snakemake.log").read_text()
    assert all(str(at / "atlas/workflow/files/Snakefile") in log for at in (wheel, site))


def test_every_public_name_imports():
    assert [getattr(atlas, name).__name__ for name in atlas.__all__] == atlas.__all__


@pytest.mark.parametrize("stage", ["record", "page", "overview"])
def test_a_job_that_only_reads_results_imports_no_large_library(stage):
    code = f"import sys, atlas.stages.{stage}; print(*sys.modules)"
    loaded = call("python", "-c", code).stdout.split()
    assert {"sklearn", "scipy.stats", "scipy.signal", "torch", "librosa"}.isdisjoint(loaded)


def test_spans_are_planned_without_a_decoder(tmp_path):
    (table := tmp_path / "a.csv").write_text("path,start,end\na.wav,1,2\n")
    (tmp_path / "a.wav").touch()
    code = "import sys; from atlas.corpora.discover import list_corpus as f; f(sys.argv[1])"
    loaded = call("python", "-c", f"{code}; print(*sys.modules)", table).stdout.split()
    assert "atlas.corpora.times" in loaded
    assert "av" not in loaded

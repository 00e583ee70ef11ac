"""When a command may answer without starting Snakemake, in a planted folder."""

import os
import shutil

import pytest

from atlas.workflow import settled
from atlas.workflow.events import Surveyed
from atlas.workflow.guard import take_lock
from atlas.workflow.plan import Plan
from atlas.workflow.runner import Run
from atlas.workflow.settled import Settled
from atlas.workflow.written import Written
from tests.sounds import tone, write_wav

OUTPUTS = ["records/a/set.json", "activations/a/set/clean.zarr"]
FILES = ["results/records/a/set.json", "results/activations/a/set/clean.zarr/layer_00/c/0/0"]
FILES += ["results/.snakemake/metadata/one", "results/.snakemake/last-run", "results/config.yaml"]
FILES += ["code/Snakefile", "code/rules/a.smk", "code/profiles/cpu/config.yaml"]
FILES += ["model/weights.npy", "adapter.py"]


class Folder:
    def __init__(self, home):
        self.home, self.results = home, home / "results"
        for name in FILES:
            self.write(name, "class A: pass")
        for name in ("0.wav", "1.wav", "noise/0.wav"):
            (home / name).parent.mkdir(exist_ok=True)
            write_wav(home / name, tone(300, 0.1))
        self.write("set.csv", "path,label\n0.wav,a\n1.wav,b\n")
        for output in OUTPUTS:
            Written(self.results).note(output)
        self.config = {
            "encoders": [{"checkpoint": str(home / "model"), "adapter": f"{home}/adapter.py:A"}],
            "datasets": [str(home / "set.csv")],
            "corruptions": {"noise_folder": str(home / "noise")},
        }
        plan = Plan(self.config)
        self.run = Run(surveyed=Surveyed(plan.signature(), OUTPUTS, plan.after), last=plan.after)

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def harm(self, name):
        """Change a letter, and neither the size nor the time."""
        data, times = (path := self.home / name).read_bytes(), path.stat()
        while path.stat().st_ctime_ns == times.st_ctime_ns:
            path.write_bytes(data[:-2] + b"z" + data[-1:])
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))

    def command(self, profile=None, words=("select",), cells=None, **settings):
        return Settled(self.config | settings, self.results, profile, [*words], cells or {})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settled, "workflow_folder", lambda: tmp_path / "code")
    (folder := Folder(tmp_path)).command().keep(folder.run)
    assert folder.command().holds()
    return folder


@pytest.mark.parametrize("name", [*FILES, "0.wav", "noise/0.wav", "set.csv"])
def test_a_changed_file_starts_snakemake(folder, name):
    folder.harm(name)
    assert not folder.command().holds()


@pytest.mark.parametrize(
    "name", ["records/b/set.json", "set-aside/waiting/mine", ".snakemake/settled.json"]
)
def test_a_new_file_among_the_results_or_a_damaged_note_starts_snakemake(folder, name):
    folder.write(f"results/{name}", "[]")
    assert not folder.command().holds()


def test_what_was_harmed_during_the_run_starts_snakemake(folder):
    folder.harm(FILES[0])
    folder.command().keep(folder.run)
    assert not folder.command().holds()
    Written(folder.results).note(OUTPUTS[0])
    shutil.rmtree(folder.results / "activations")
    folder.command().keep(folder.run)
    assert not folder.command().holds()


def test_a_run_that_came_between_ours_and_its_note_starts_snakemake(folder):
    folder.write("results/.snakemake/last-run", "another")
    folder.command().keep(folder.run)
    assert not folder.command().holds()


def test_another_command_or_a_run_at_work_starts_snakemake(folder):
    for other in ({"seed": 1}, {"words": ["audit"]}, {"cells": {"audit": [["model", "set"]]}}):
        assert not folder.command(**other).holds()
    with take_lock(folder.results, "workflow"):
        assert not folder.command().holds()
    for own in ({"words": ["select", "--forceall"]}, {"profile": "code/profiles/cpu"}):
        folder.command(**own).keep(folder.run)
        assert not folder.command(**own).holds()
    folder.write("results/logs/snakemake.log", "more")
    assert folder.command().holds()

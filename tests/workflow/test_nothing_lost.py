"""Kills, a second run and a full disk all end in the result of an undisturbed run."""

import shlex
import shutil
import subprocess

import numpy as np
import pytest

from tests.workflow.grid import QUICK_AUDIT
from tests.workflow.kills import TIMINGS, check_each_kill
from tests.workflow.programs import (
    BIN,
    atlas,
    finish,
    in_groups_of,
    printed,
    started,
    until,
    written_at,
)
from tests.workflow.results import contents, differences


@pytest.fixture
def select(demo_audio, tiny_wav2vec2):
    return ["select", demo_audio, "-e", tiny_wav2vec2, "--set", "seed=5"]


@pytest.mark.kills
def test_an_audit_finishes_after_each_of_twenty_kills(demo_audio, tiny_wav2vec2, tmp_path):
    words = ["audit", demo_audio, "-e", tiny_wav2vec2, "--set", "extraction.shard_clips=20"]
    words += [word for setting in QUICK_AUDIT for word in ("--set", setting)]
    atlas(*words, "-o", undisturbed := tmp_path / "undisturbed")
    jobs, results = len(written_at(undisturbed, TIMINGS)), tmp_path / "results"
    check_each_kill([*words, "-o", results], results, contents(undisturbed), jobs, 20, seed=0)


def test_a_killed_command_stops_its_jobs_and_one_of_two_runs_goes_on(select, finished, tmp_path):
    words = [*select, "--set", "extraction.shard_clips=20", "-o", tmp_path]
    with started("audio-atlas", *words) as killed:
        until(killed, lambda: "Extracting" in printed(killed))
        left = in_groups_of(killed.children())
        killed.kill()
    with started("audio-atlas", *words) as one, started("audio-atlas", *words) as other:
        done, refused = sorted((one, other), key=lambda process: process.wait(3600))
        assert "Another run is working" in finish(refused, status=1)
        assert "Read layer" in finish(done)
    assert not any(job.is_running() and job.status() != "zombie" for job in left)
    found, expected = contents(tmp_path), contents(finished)
    assert found.keys() == expected.keys()
    store = "activations/tiny/tones/clean.zarr"  # shards make other batches, which round otherwise
    np.testing.assert_allclose(found[store]["layer_03"], expected[store]["layer_03"], atol=0.02)
    assert found[store]["clip_id"] == expected[store]["clip_id"]


def test_a_full_disk_is_named_and_the_run_goes_on_with_room(select, finished, tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=130k small disk"
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path).returncode:
        pytest.skip("this machine lets no process mount a small disk of its own")
    command = shlex.join(map(str, [BIN / "audio-atlas", *select, "-o", "disk/results"]))
    script = f"""{mount}
        unset PYTHONPATH  # for plain jobs, which see that disk
        {command} 2>full || echo $? >status
        ls disk/results/datasets/tones >before
        mount -o remount,size=10m disk
        {command}
        cp -r disk/results ."""
    subprocess.run([*private, script], cwd=tmp_path, check=True)
    message = (tmp_path / "full").read_text()
    assert f"The disk or quota of {tmp_path}/disk/results" in message
    assert "Traceback" not in message
    assert (tmp_path / "status").read_text() == "1\n"
    assert "clips.csv" in (tmp_path / "before").read_text()  # it failed on the way
    assert differences(contents(tmp_path / "results"), contents(finished)) == []

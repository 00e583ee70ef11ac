"""Jobs that start as forks, and the order in which jobs start."""

import json
import os
import signal
from subprocess import CalledProcessError
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest
from snakemake.benchmark import BenchmarkRecord

from atlas.workflow import local
from atlas.workflow.local import Server, _answer_first

FACTS = """
import json, os, sys, tempfile, threadpoolctl
pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
facts = [sorted(pools), tempfile.gettempdir(), os.getpgrp(), os.environ["CUDA_VISIBLE_DEVICES"]]
open(__file__ + ".json", "w").write(json.dumps(facts))
"""
DOOMED = "import os; os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), 9))"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{os.environ['PYTHONPATH']}")  # not the warm one
    (tmp_path / "broken.py").write_text("raise OSError('undefined symbol')")
    (tmp_path / "slow.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGTERM)")
    (tmp_path / "doomed.py").write_text(DOOMED)
    server = Server([])

    def run(code, *awaited):
        (file := tmp_path / f"{hash(code)}.py").write_text(code)
        resources = {"tmpdir": str(tmp_path)}
        job = SimpleNamespace(threads=2, resources=resources, bench_record=BenchmarkRecord())
        return server.run(job, str(file), ["json", *awaited]) and job.bench_record

    yield run
    server.requests.close()
    server.process.wait(600)


def test_a_fork_has_its_own_threads_folder_and_benchmark(run, tmp_path):
    bare, with_numpy = run(""), run(FACTS, "numpy")
    (facts,) = tmp_path.glob("*.py.json")
    assert json.loads(facts.read_text()) == [[2], str(tmp_path), os.getpgrp(), ""]
    assert 0 < bare.max_vms < with_numpy.max_vms


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("exit(2)", 2),
        ("exit('a cause')", 1),
        ("1 / 0", 1),
        ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL),
    ],
)
def test_a_job_that_fails_gives_its_status_and_harms_no_other(run, code, status):
    with pytest.raises(CalledProcessError) as failed:
        run(f"import sys; sys.touched = 1; {code}")
    assert failed.value.returncode == status
    assert run("import sys; assert not hasattr(sys, 'touched')")


def test_a_fork_that_is_killed_at_its_birth_fails_its_job(run):
    with pytest.raises(CalledProcessError) as failed:
        run("", "doomed")
    assert failed.value.returncode == -signal.SIGKILL


def test_after_a_failed_import_jobs_start_anew(run):
    assert [run("", "broken"), run("")] == [False, False]


def test_a_job_that_waits_when_the_run_is_stopped_does_not_start_anew(run):
    with pytest.raises(CalledProcessError):
        run("", "slow")


@pytest.mark.parametrize("own", [{}, {"OMP_WAIT_POLICY": "ACTIVE"}, {"GOMP_SPINCOUNT": "7"}])
def test_idle_threads_soon_sleep_unless_the_user_has_chosen(own, monkeypatch):
    monkeypatch.setattr(local, "_fork_jobs", MagicMock())
    with patch.dict(os.environ, own, clear=True):
        local.prepare_local(MagicMock(touch=False))
        always = {"OPENBLAS_THREAD_TIMEOUT": "20", **local.KEEPING}
        assert dict(os.environ) == (own or local.WAITING) | always
        os.environ["OPENBLAS_THREAD_TIMEOUT"] = "9"
        local.prepare_local(MagicMock(touch=False))
        assert os.environ["OPENBLAS_THREAD_TIMEOUT"] == "9"


def test_no_job_takes_a_core_before_the_answer_unless_that_has_failed():
    class Job(str):
        name = property(str.__str__)

    needs = {"answer": ["probes"], "probes": ["extract"], "corrupt": ["extract"]}
    dag = SimpleNamespace(
        needrun_jobs=lambda: map(Job, needs), job_dependencies=lambda job: needs.get(job, [])
    )
    scheduler = SimpleNamespace(job_selector=set, running={"extract"})
    _answer_first(scheduler, dag)
    assert scheduler.job_selector({"descriptors"}) == set()
    scheduler.running = set()
    assert scheduler.job_selector({"descriptors", "probes", "corrupt"}) == {"probes"}
    assert scheduler.job_selector({"descriptors", "corrupt"}) == {"descriptors", "corrupt"}

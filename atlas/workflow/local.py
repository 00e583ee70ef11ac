"""How a run on one machine starts its jobs. A cluster's jobs start as Snakemake has them."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from snakemake.benchmark import benchmarked
from snakemake.script import PythonScript

from atlas.encoders.cuda import VISIBLE
from atlas.workflow.job import ANSWER, has_gpu

SCRIPT = "stage.py"
FOR_EVERY_JOB = ["snakemake.iocontainers", "atlas.workflow.job", "atlas.stages.shared.calling"]
FOR_TORCH_JOBS = ["torch", "atlas.stages.shared.extractor", "transformers.modeling_utils"]
FOR_TORCH_JOBS += [f"transformers.models.auto.{n}_auto" for n in ("modeling", "feature_extraction")]
IMPORTED_LATE = ["sklearn.linear_model"]  # by the stages that use it
# What Snakemake sets for a job's process.
THREADS = [f"{name}_NUM_THREADS" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")]
THREADS += ["VECLIB_MAXIMUM_THREADS"]
TEMPORARY = ["TMPDIR", "TMP", "TEMPDIR", "TEMP"]
# By default an idle thread spins 300,000 times, on a core that the thread it waits for may need.
WAITING = {"GOMP_SPINCOUNT": "3000"}
# numpy's spin for 2**28 ticks, about a tenth of a second, on cores that the encoder needs next.
BLAS_WAITING = {"OPENBLAS_THREAD_TIMEOUT": "20"}
# Else glibc hands a training step's gradients back to the system, and the next step asks again.
KEEPING = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def prepare_local(workflow: Any) -> None:
    """Call it just before the first job."""
    if not workflow.local_exec or workflow.touch:
        return
    # It protects a cluster's queue. Here its timers would poll, and hold up the end by a second.
    workflow.scheduler.job_rate_limiter = None
    _answer_first(workflow.scheduler, workflow.dag)
    if os.environ.keys().isdisjoint(["OMP_WAIT_POLICY", *WAITING]):
        os.environ.update(WAITING)
    for name, value in (BLAS_WAITING | KEEPING).items():
        os.environ.setdefault(name, value)
    if sys.platform == "linux":  # elsewhere the system's libraries do not outlive a fork
        _fork_jobs([job for job in workflow.dag.needrun_jobs() if job.rule.script])


def _answer_first(scheduler: Any, dag: Any) -> None:
    """Hold other jobs back. With mere priorities, they would take each core that came free."""
    waiting, first = [job for job in dag.needrun_jobs() if job.name == ANSWER], set()
    while waiting:
        first.add(job := waiting.pop())
        waiting += set(dag.job_dependencies(job)) - first
    select = scheduler.job_selector

    def job_selector(ready: set[Any]) -> Any:
        return select(ready if first.isdisjoint(ready | scheduler.running) else ready & first)

    scheduler.job_selector = job_selector


def _fork_jobs(jobs: Sequence[Any]) -> None:
    """A job that has a GPU gets a new process, so that CUDA starts after its GPU is chosen."""
    jobs = [job for job in jobs if not has_gpu(job.resources)]
    with_torch = {job.name for job in jobs if "gpu" in job.rule.resources}
    stages = sorted({f"atlas.stages.{job.name}" for job in jobs})
    server = Server([*FOR_EVERY_JOB, *(with_torch and FOR_TORCH_JOBS), *stages, *IMPORTED_LATE])
    start_anew = PythonScript.execute_script

    def execute_script(script: Any, file: str, edit: bool = False) -> None:
        elsewhere = script.conda_env or script.container_img or script.env_modules
        ours = script.path.get_filename() == SCRIPT and not (elsewhere or has_gpu(script.resources))
        awaited = FOR_EVERY_JOB + (FOR_TORCH_JOBS if script.rulename in with_torch else [])
        if not (ours and server.run(script, file, awaited)):
            start_anew(script, file, edit)

    PythonScript.execute_script = execute_script


class Server:
    """It and its forks are in Snakemake's process group, so they get the same signals."""

    def __init__(self, modules: Sequence[str]) -> None:
        self.requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # With one thread and no GPU, no library starts anything that a fork would lack.
        own = dict.fromkeys(THREADS, "1") | {VISIBLE: ""}
        with theirs:
            command = [sys.executable, "-P", "-m", "atlas.workflow.forks", *modules]
            self.process = subprocess.Popen(command, stdin=theirs.fileno(), env=os.environ | own)
        atexit.register(self.process.wait)
        atexit.register(self.process.kill)

    def run(self, script: Any, file: str, awaited: Sequence[str]) -> bool:
        """Run a job to its end. Return false if the server is gone, and has not begun it."""
        variables = dict.fromkeys(THREADS, str(script.threads))
        if folder := script.resources.get("tmpdir"):
            variables |= dict.fromkeys(TEMPORARY, folder)
        channel, theirs = socket.socketpair()
        with theirs, suppress(ConnectionError):
            socket.send_fds(self.requests, [" ".join(awaited).encode()], [theirs.fileno()])
        with channel, channel.makefile() as replies:
            if not (pid := replies.readline()):
                if -(status := self.process.wait()) in STOPPING:
                    raise subprocess.CalledProcessError(status, file)
                return False
            status = -signal.SIGKILL  # unless it lives to say otherwise
            with suppress(ConnectionError), benchmarked(int(pid), script.bench_record):
                channel.sendall(json.dumps([file, variables]).encode() + b"\n")
                status = int(replies.readline() or status)
        if status:
            raise subprocess.CalledProcessError(status, file)
        return True

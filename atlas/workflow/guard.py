"""One run at a time in a results folder, whatever became of the run before it."""

import atexit
import fcntl
import os
import re
import shutil
import signal
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from atlas.errors import RunError
from atlas.workflow.events import EVENTS_VARIABLE, Events
from atlas.workflow.written import NOTES

TICKET_VARIABLE = "AUDIO_ATLAS_TICKET"  # a file that exists for as long as the run is current
LIFELINE_VARIABLE = "AUDIO_ATLAS_LIFELINE"  # a pipe whose other end the command holds
STOPPING_SECONDS = 6  # that jobs get to save their work, once the command has been killed
STALE_SECONDS = 3600  # after which a draft in a shared place is no one's
DRAFT = re.compile(r"\..+\.[0-9a-f]{32}\.(draft|old)")
RESULTS = ["datasets", "encoders", "activations", "metrics", "comparisons", "records"]
RESULTS += ["saes", "heads", "detectors", "tables", "figures", "report"]


def take_lock(output: Path, name: str, seconds: float = 0) -> AcquireReturnProxy:
    """Lock a results folder. The system frees the lock when its owner ends, even by a kill."""
    path = output / ".snakemake" / f"{name}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path, timeout=seconds, thread_local=False).acquire()
    except Timeout:
        raise RunError(f"Another run is working in {output}. Wait for it to end.") from None


def wait_for_stopping(output: Path) -> None:
    """The workflow of a command that has just been killed needs a moment to end."""
    with take_lock(output, "workflow", STOPPING_SECONDS + 4):
        pass


def last_run(output: Path) -> str | None:
    """Return what tells the folder's last run from any other, or None while it is working."""
    try:
        with take_lock(output, "workflow"), suppress(FileNotFoundError):
            return (output / ".snakemake" / "last-run").read_text()
    except RunError:
        return None
    return ""


def take_over(output: Path, cache: Path, planned_after: str | None) -> tuple[str, Path]:
    """Hold the folder until this process ends. Return the run's name, and its ticket's place.

    planned_after: what `last_run` gave before planning. Any run since has outdated the plan.
    """
    lock, state = take_lock(output, "workflow", 1), output / ".snakemake"
    atexit.register(lock.lock.release)
    with open(state / "last-run", "a+") as last:
        last.seek(0)
        if last.read() != planned_after:
            raise RunError(f"Another run has just been working in {output}. Run this again.")
        last.truncate(0)
        last.write(name := uuid.uuid4().hex)
    for old in state.glob("ticket-*.json"):
        old.unlink(missing_ok=True)
    with open(state / "jobs.lock", "a+") as jobs:
        try:
            fcntl.flock(jobs, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            Events(sys.stderr).note(f"Waiting for the jobs of a killed run to end in {output} ...")
            fcntl.flock(jobs, fcntl.LOCK_EX)
        _sweep(output, cache)
    ticket = state / f"ticket-{name}.json"
    os.environ[TICKET_VARIABLE] = str(ticket)
    atexit.register(ticket.unlink, missing_ok=True)
    return name, ticket


def current_ticket() -> Path | None:
    """Return the ticket of the run that started this job. Not every executor passes it on."""
    if TICKET_VARIABLE not in os.environ:
        return None
    if not (ticket := Path(os.environ[TICKET_VARIABLE])).exists():
        raise RunError("This job belongs to a run that has ended, so it writes nothing.")
    return ticket


@contextmanager
def admitted() -> Iterator[None]:
    """Keep any later run waiting for this job, which must not start once such a run has."""
    with open(".snakemake/jobs.lock", "a+") as jobs:
        fcntl.flock(jobs, fcntl.LOCK_SH)
        current_ticket()
        yield


def jobs_have_ended(output: Path) -> bool:
    with open(output / ".snakemake/jobs.lock", "a+") as jobs, suppress(BlockingIOError):
        fcntl.flock(jobs, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _sweep(output: Path, cache: Path) -> None:
    """Delete what killed jobs left half written."""
    litter = [path for name in (*RESULTS, NOTES) for path in (output / name).rglob(".*")]
    litter = [path for path in litter if DRAFT.fullmatch(path.name)]
    shared = [path for path in cache.glob("*/.*") if DRAFT.fullmatch(path.name)]
    ours = Path(os.environ.get(EVENTS_VARIABLE, "")).parent
    for path in {*shared, *output.glob("logs/.run-*")} - {ours}:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > STALE_SECONDS:
                litter.append(path)
    for path in litter:
        with suppress(OSError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def follow_command() -> None:
    """Stop Snakemake and its jobs, which have a process group of their own, if the command dies."""

    def watch(lifeline: int) -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGINT)
        time.sleep(STOPPING_SECONDS)
        os.killpg(0, signal.SIGKILL)

    if lifeline := os.environ.pop(LIFELINE_VARIABLE, None):
        threading.Thread(target=watch, args=(int(lifeline),), daemon=True).start()

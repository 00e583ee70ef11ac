"""Starting Snakemake, with its output in a log and its jobs' events on the terminal."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from atlas.advice import warn
from atlas.encoders.cuda import find_cuda_apart, may_have_gpus
from atlas.errors import InputError, RunError, did_you_mean, full_disk, tells_of_full_disk
from atlas.files import Json
from atlas.report.progress import Display
from atlas.workflow.events import (
    EVENTS_VARIABLE,
    Answered,
    Began,
    Ended,
    Event,
    Failure,
    Note,
    Planned,
    Progress,
    SnakemakeError,
    Started,
    Surveyed,
    parse_event,
)
from atlas.workflow.guard import LIFELINE_VARIABLE
from atlas.workflow.plan import CELLS_VARIABLE

POLL_SECONDS = 0.1
LOG = "logs/snakemake.log"
LOG_TAIL = 12  # lines
FULL_BYTES = 100_000  # with less room than this, not even the cause may have been written
CRASHED = b"Fatal Python error: "  # as faulthandler begins
RAISED = re.compile(r"^Traceback .*?^(\w[^\n]*)", re.MULTILINE | re.DOTALL)  # by Python
# The SLURM plugin gives the cause in a sentence, and in no field of its own.
NOT_SUBMITTED = re.compile(
    r"SLURM sbatch failed\. The error message was '(.*?)'\.\n"
    r"|Job submission failed with exception: ([^\n]*)",
    re.DOTALL,
)


def workflow_folder() -> Path:
    """Return where the Snakefile is: in a checkout, or else inside the installed package."""
    package = Path(__file__).parents[1]
    carried = package / "workflow" / "files"
    return carried if carried.is_dir() else package.parent


def own_profiles() -> dict[str, Path]:
    return {path.name: path for path in sorted((workflow_folder() / "profiles").iterdir())}


def find_profile(name: str | None) -> Path:
    """name: one of ours, or a folder. None is 'workstation' with a usable GPU, else 'cpu'."""
    ours = own_profiles()
    if name is None:
        return ours["workstation" if _has_usable_gpu() else "cpu"]
    if name in ours:
        return ours[name]
    if not Path(name).is_dir():
        raise InputError(f"The profile '{name}' is not a folder. {did_you_mean(name, ours)}")
    return Path(name).absolute()


def _has_usable_gpu() -> bool:
    if not may_have_gpus():
        return False
    if (cuda := find_cuda_apart()).faults and not cuda.usable:
        warn(cuda.fallback)
    return bool(cuda.usable)


@dataclass
class Run:
    """What Snakemake printed, and what the events have said."""

    printed: str = ""
    plan: Planned | None = None
    surveyed: Surveyed | None = None
    last: str | None = None  # what `guard.last_run` gives, unless another run has come since
    jobs: int = 0
    ended: int = 0
    running: dict[str, str] = field(default_factory=dict)  # from a job to its log
    failures: list[Failure] = field(default_factory=list)
    errors: list[SnakemakeError] = field(default_factory=list)

    @property
    def answer(self) -> str:
        """What --dry-run, --summary and the like printed. Not all of it passes the logger."""
        return self.printed.rpartition("Building DAG of jobs...")[2]

    def hear(self, event: Event, display: Display) -> None:
        match event:
            case Planned():
                self.plan = event
            case Surveyed():
                self.surveyed, self.last = event, event.after
            case Began():
                self.last, self.jobs = event.run, event.jobs
            case Started(job, log):
                self.running[job] = log
                self.failures = [f for f in self.failures if f.job != job]  # a retry
            case Ended(job):
                self.running.pop(job, None)
                self.ended += 1
            case Progress(task, done, total, announce):
                display.progress(task, done, total, announce)
            case Note(text, remark):
                (display.remark if remark else display.note)(text)
            case Failure():
                self.failures.append(event)
            case SnakemakeError():
                self.errors.append(event)
        if self.jobs:
            rules = dict.fromkeys(job.partition(" ")[0] for job in self.running)
            display.jobs(self.ended, self.jobs, ", ".join(rules))


def run_workflow(
    config: Json,
    output: Path,
    profile: str | None,
    arguments: Sequence[str],
    cells: Json,
    show: Callable[[Path, Display], None],
) -> Run:
    """Run Snakemake to its end. A failure is raised with its cause.

    arguments: Snakemake's own, and the targets. cells: for `Plan`, the user's config file and the
    part of its grid to run. show: is given each record that comes before its audit.
    """
    log, settings = output / LOG, find_profile(profile)
    log.parent.mkdir(parents=True, exist_ok=True)
    # Inside the results folder, because jobs on other hosts write the events.
    with TemporaryDirectory(prefix=".run-", dir=log.parent) as scratch, log.open("ab") as chatter:
        configfile, events = Path(scratch, "config.yaml"), Path(scratch, "events.jsonl")
        configfile.write_text(yaml.safe_dump(config), encoding="utf-8")
        events.touch()
        command = [
            *(sys.executable, "-P", "-m", "atlas.workflow", "--configfile", str(configfile)),
            *(
                "--snakefile",
                str(workflow_folder() / "Snakefile"),
                "--profile",
                str(settings),
            ),
            *arguments,
        ]
        chatter.write(os.fsencode(f"\n$ {shlex.join(command)}\n"))
        chatter.flush()
        start, run = chatter.tell(), Run()
        lifeline, held = os.pipe()
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=chatter,
            stderr=subprocess.STDOUT,
            env={
                **os.environ,
                EVENTS_VARIABLE: str(events),
                CELLS_VARIABLE: json.dumps(cells or {}),
                LIFELINE_VARIABLE: str(lifeline),
            },
            process_group=0,
            pass_fds=[lifeline],
            # A shell starts a command in the background with this signal ignored.
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
        )
        os.close(lifeline)
        try:
            with Display() as display:
                for event in _follow(events, process):
                    run.hear(event, display)
                    if isinstance(event, Answered):
                        show(Path(event.file), display)
        finally:
            with suppress(ProcessLookupError):  # any jobs that are left save their work, and end
                os.killpg(process.pid, signal.SIGINT)
            process.wait()
            os.close(held)
    with log.open("rb") as file:
        file.seek(start)
        run.printed = file.read().decode(errors="replace")
    if process.returncode:
        raise _cause(run, log)
    return run


def _follow(events: Path, process: subprocess.Popen) -> Iterator[Event]:
    """Yield each whole line as it is written, until the process has ended."""
    with events.open("rb") as file:
        rest, ended = b"", False
        while not ended:
            time.sleep(POLL_SECONDS)
            ended = process.poll() is not None
            *lines, rest = (rest + file.read()).split(b"\n")
            for line in lines:
                with suppress(ValueError):  # torn by a full disk, or by writers on two hosts
                    yield parse_event(line)


def _cause(run: Run, log: Path) -> Exception:
    if run.failures:
        text = "\n".join(dict.fromkeys(failure.text for failure in run.failures))
        wrong_input = all(failure.status == 2 for failure in run.failures)
        return InputError(text) if wrong_input else RunError(text)
    # A job that ends while it is importing has no log yet, and cannot speak for itself.
    raised = RAISED.findall(run.printed)
    logged = "\n".join(error.text for error in run.errors)
    if any(map(tells_of_full_disk, [logged, *raised])) or shutil.disk_usage(log).free < FULL_BYTES:
        return RunError(full_disk(log.parents[1]))
    for name, job_log in run.running.items():
        with suppress(OSError):
            if CRASHED in Path(job_log).read_bytes():
                return RunError(f"{name} crashed inside a library. Its log says where: {job_log}")
    for name, job_log in run.running.items():
        return RunError(
            f"{name} was killed, most often for lack of memory, or on a cluster of time. Run this "
            "again to go on from the cache; a smaller extraction.batch_seconds needs less memory. "
            f"Its log is {job_log}"
        )
    if refused := NOT_SUBMITTED.search(logged):
        cause = " ".join((refused[1] or refused[2] or "").split())
        return RunError(f"SLURM refused a job: {cause}. The log is {log}")
    if rules := [error.rule for error in run.errors if error.rule]:
        cause = raised[0] if raised else "it was killed, most often for lack of memory"
        return RunError(f"The job {rules[0]} could not start: {cause}. The log is {log}")
    if run.printed.startswith("usage: "):  # argparse refuses arguments before there is a logger
        return InputError("Snakemake: " + run.printed.rpartition(": error: ")[2].strip())
    tail = "\n".join(run.printed.strip().splitlines()[-LOG_TAIL:])
    return RunError(f"Snakemake stopped. The end of {log}:\n{tail}")

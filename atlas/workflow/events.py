"""How jobs and Snakemake reach the command line while their own output goes to logs.

The command line names a file in an environment variable. The others append one line of JSON for
each event, and the command line follows the file. Without the variable, jobs speak for themselves.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TextIO, get_args

from atlas.advice import reworded
from atlas.report.progress import Display

EVENTS_VARIABLE = "AUDIO_ATLAS_EVENTS"
PROGRESS_EVERY = 0.2  # seconds
ANNOUNCED = "Extracting"  # only such a task gets a line at its start, where there are no bars


@dataclass(frozen=True)
class Planned:
    output: str
    cells: Sequence[Sequence[str]]  # each an encoder and a dataset


@dataclass(frozen=True)
class Surveyed:
    plan: str  # its signature
    outputs: Sequence[str]  # all that it stands for
    after: str | None  # what `guard.last_run` gave before planning


@dataclass(frozen=True)
class Began:
    run: str  # what `guard.last_run` gives after it
    jobs: int


@dataclass(frozen=True)
class Started:
    job: str
    log: str


@dataclass(frozen=True)
class Ended:
    job: str


@dataclass(frozen=True)
class Answered:
    file: str  # a record without its audit


@dataclass(frozen=True)
class Progress:
    task: str
    done: float
    total: float
    announce: bool = False


@dataclass(frozen=True)
class Note:
    text: str
    remark: bool = False


@dataclass(frozen=True)
class Failure:
    """A cause in words for the user, from a job or from planning."""

    text: str
    status: int
    job: str


@dataclass(frozen=True)
class SnakemakeError:
    text: str
    rule: str | None = None  # of the job that failed, if one did


OfPlanning = Planned | Surveyed | Began
Event = OfPlanning | Started | Ended | Answered | Progress | Note | Failure | SnakemakeError
KINDS = {kind.__name__: kind for kind in get_args(Event)}


def send(event: Event) -> None:
    if path := os.environ.get(EVENTS_VARIABLE):
        # A full disk is reported by the write that matters.
        with suppress(OSError), open(path, "ab", buffering=0) as file:
            file.write(json.dumps([type(event).__name__, asdict(event)]).encode() + b"\n")


def parse_event(line: bytes) -> Event:
    kind, fields = json.loads(line)
    return KINDS[kind](**fields)


class Events:
    def __init__(self, terminal: TextIO) -> None:
        self.followed = bool(os.environ.get(EVENTS_VARIABLE))
        # Several jobs share the terminal with Snakemake, so none can redraw it.
        self.display = Display(terminal, live=False)
        self.sent = 0.0

    def progress(self, task: str, done: float, total: float) -> None:
        announce = task.startswith(ANNOUNCED)
        if not self.followed:
            self.display.progress(task, done, total, announce)
        elif not 0 < done < total or time.monotonic() - self.sent > PROGRESS_EVERY:
            self.sent = time.monotonic()
            send(Progress(task, done, total, announce))

    def note(self, text: str, remark: bool = False) -> None:
        if self.followed:
            send(Note(text, remark))
        else:
            self.display.note(text)

    def remark(self, text: str) -> None:
        self.note(text, remark=True)

    def failure(self, text: str, status: int, job: str = "") -> None:
        send(Failure(text, status, job))
        self.display.note(f"Error: {text if self.followed else reworded(text, 'snakemake')}")

"""How jobs reach the command line while Snakemake's own output goes to a log.

The command line names a file in an environment variable. Jobs append one line of JSON for each
event, and the command line follows the file. Without the variable, jobs speak for themselves.
"""

import json
import os
import time
from contextlib import suppress
from typing import Any, TextIO

from atlas.report.progress import Display

EVENTS_VARIABLE = "AUDIO_ATLAS_EVENTS"
PROGRESS_EVERY = 0.2  # seconds


class Events:
    def __init__(self, terminal: TextIO) -> None:
        self.path = os.environ.get(EVENTS_VARIABLE)
        # Several jobs share the terminal with Snakemake, so none can redraw it.
        self.display = Display(terminal, live=False)
        self.sent = 0.0

    def progress(self, task: str, done: float, total: float) -> None:
        if not self.path:
            self.display.progress(task, done, total)
        elif done >= total or time.monotonic() - self.sent > PROGRESS_EVERY:
            self.sent = time.monotonic()
            self.send("progress", task=task, done=done, total=total)

    def note(self, text: str) -> None:
        if self.path:
            self.send("note", text=text)
        else:
            self.display.note(text)

    def failure(self, text: str, status: int, job: str = "") -> None:
        self.send("failure", text=text, status=status, job=job)
        self.display.note(f"Error: {text}")

    def send(self, kind: str, **fields: Any) -> None:
        if self.path:
            # A full disk is reported by the write that matters.
            with suppress(OSError), open(self.path, "ab", buffering=0) as file:
                file.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")

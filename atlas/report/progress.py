"""Telling the user what is going on. All of it goes to standard error."""

import sys
from time import monotonic
from typing import Protocol, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

LINE_EVERY = 30  # seconds, where there is no terminal to redraw
BAR = 20  # characters


class Reporter(Protocol):
    def progress(self, task: str, done: float, total: float) -> None: ...

    def note(self, text: str) -> None: ...

    def remark(self, text: str) -> None:
        """Say how the work goes. Unlike a note, it asks nothing of the user."""


def printable(text: str) -> str:
    """Show control characters as escapes, so that a file name cannot steer the terminal."""
    return "".join(ascii(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)


def plain_console(file: TextIO | None = None) -> Console:
    """Return a console that reads no markup into the user's text."""
    return Console(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Display:
    """Bars with the time left, which leave no trace. In a log or a pipe, a line now and then."""

    def __init__(self, file: TextIO | None = None, live: bool = True, quiet: bool = False) -> None:
        self.console = plain_console(file or sys.stderr)
        self.console.quiet = quiet
        self.live = live and self.console.is_interactive and not quiet
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(BAR),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}", markup=False),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            disable=not self.live,
        )
        self.whole = self.bars.add_task("", visible=False, left="")
        self.started: dict[str, tuple[TaskID, float, float]] = {}  # bar, time, work done by then
        self.shown, self.counted = monotonic(), ""

    def __enter__(self) -> "Display":
        self.bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.live:
            self.bars.stop()

    def note(self, text: str) -> None:
        self.console.print(printable(text))

    def remark(self, text: str) -> None:
        if not self.live:
            self.shown = monotonic()
            self.note(text)

    def jobs(self, done: int, total: int, running: str) -> None:
        """Jobs differ too much in length for a time left."""
        self.bars.update(self.whole, description=(text := f"{done} of {total} jobs"), left=running)
        self.counted = f"{text}. "
        self.bars.update(self.whole, completed=done, total=total, visible=True)

    def progress(self, task: str, done: float, total: float, announce: bool = True) -> None:
        """announce: whether the task gets a line at its start, where there are no bars."""
        now = monotonic()
        if task not in self.started:
            self.started[task] = self.bars.add_task(printable(task), left=""), now, done
            if announce and not self.live:
                self.shown = now
                self.note(f"{task} ...")
        bar, since, first = self.started[task]
        if done >= total:
            self.bars.remove_task(bar)
            del self.started[task]
            return
        known = done > first and now - since > 1
        left = f"{_clock((now - since) * (total - done) / (done - first))} left" if known else ""
        self.bars.update(bar, completed=done, total=total, left=left)
        if known and not self.live and now - self.shown >= LINE_EVERY:
            self.shown = now
            filled = "#" * int(BAR * done / total)
            self.note(f"{self.counted}{task} [{filled:.<{BAR}}] {done / total:.0%} {left}")


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"

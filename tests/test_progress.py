import io
from itertools import count

from atlas.report import progress
from atlas.report.progress import Display


def test_the_time_left_follows_from_the_pace(monkeypatch):
    times = iter([0, 0, 10, 30, 200])
    monkeypatch.setattr(progress, "monotonic", lambda: next(times))
    display = Display(out := io.StringIO())
    for done in (0, 5, 25, 100):
        display.progress("Extracting", done, 100)
    assert out.getvalue().splitlines() == [
        "Extracting ...",
        "Extracting [#####...............] 25% 0:01:30 left",
    ]


def test_a_log_gets_remarks_and_the_count_of_jobs(monkeypatch):
    times = iter([0, 0, 0, 60])
    monkeypatch.setattr(progress, "monotonic", lambda: next(times))
    display = Display(out := io.StringIO())
    display.remark("All is in the cache.")
    display.jobs(3, 12, "probes")
    for done in (0, 1):
        display.progress("Probing", done, 2, announce=False)
    assert out.getvalue().splitlines() == [
        "All is in the cache.",
        "3 of 12 jobs. Probing [##########..........] 50% 0:01:00 left",
    ]


def test_without_a_terminal_many_tasks_share_a_line_each_half_minute(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", count().__next__)
    display = Display(out := io.StringIO())
    for done in range(11):
        for task in "abcdefghij":
            display.jobs(done, 10, task)
            display.progress(task, done, 10, announce=False)
    assert len(out.getvalue().splitlines()) == 3


def test_a_terminal_keeps_the_notes_and_none_of_the_bars(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Display(out := io.StringIO()) as display:
        display.jobs(3, 12, "extract")
        display.progress("Probing", 0, 2)
        display.progress("Probing", 2, 2)
        display.bars.refresh()  # as its timer does
        display.note("A warning.")
        display.remark("Probing again.")
    before, after = out.getvalue().split("A warning.\n")
    assert "Probing" in before
    assert ("3 of 12 jobs" in after, "Probing" in after) == (True, False)
    assert out.getvalue().endswith("\x1b[1A\x1b[2K")  # up one line, and erase it


def test_a_name_cannot_steer_the_terminal():
    out = io.StringIO()
    Display(out).note("[red]\x1b[2J:dog:.wav")
    assert out.getvalue() == "[red]\\x1b[2J:dog:.wav\n"

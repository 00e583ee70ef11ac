import io

from atlas.report import progress
from atlas.report.progress import Display


def test_the_time_left_follows_from_the_pace(monkeypatch):
    times = iter([0, 30, 200])
    out = io.StringIO()
    display = Display(out)
    monkeypatch.setattr(progress, "monotonic", lambda: next(times))
    for done in (0, 25, 100):
        display.progress("Extracting", done, 100)
    assert out.getvalue().splitlines()[1:] == [
        "Extracting [#####...............] 25% 0:01:30 left",
        "Extracting: done in 0:03:20",
    ]


def test_a_name_cannot_steer_the_terminal():
    out = io.StringIO()
    Display(out).note("[red]\x1b[2J:dog:.wav")
    assert out.getvalue() == "[red]\\x1b[2J:dog:.wav\n"

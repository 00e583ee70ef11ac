"""The views of annotated and found events, from planted events to a page in Chromium."""

import json
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from atlas.audio import load_audio
from atlas.corpora.clips import Clip
from atlas.events import Event, Judged
from atlas.report import timeline as views
from atlas.report.pages import write_assets, write_page
from atlas.report.timeline import choose_views, clock
from atlas.stages.shared.calling import run_stage
from atlas.stages.timeline import TimelineResult, joined
from tests.analyses.stages import quiet_job
from tests.analyses.test_confounds import THREE, record_of
from tests.report.browsing import PHONE, visiting
from tests.sounds import write_wav

MARKUP = '<img src=x onerror="alert(1)">=1+1</script>'


def hit(start, end, label, path="a"):
    return [Judged(path, Event(start, end, label), found, True) for found in (False, True)]


def miss(start, end, label, path="a"):
    return [Judged(path, Event(start, end, label), False, False)]


def alarm(start, end, label, score, path="a"):
    return [Judged(path, Event(start, end, label, score), True, False)]


def whole(seconds, path="a"):
    return [views.Tested("a.wav", path, 0, seconds)]


def test_the_worst_errors_come_first_with_their_causes():
    judged = hit(5, 6, "dog") + miss(20, 21, "dog") + miss(40, 43, "dog")
    judged += miss(60, 70, "dog") + alarm(60, 62.5, "dog", 0.99)
    judged += miss(9000, 9002, "dog") + alarm(9000, 9002, "cat", 0.6) + alarm(100, 101, "cat", 0.7)
    chosen = choose_views(judged, whole(36000))
    assert [view.title for view in chosen.misses] == [
        "dog: not found",
        "dog: found as cat",
        "dog: not found",
        "dog: found with other edges (25% overlap)",
    ]
    assert [(view.start, view.end) for view in chosen.misses[:2]] == [(37, 46), (8998, 9004)]
    assert chosen.misses[1].place == "a.wav, 2:29:58.0 to 2:30:04.0"
    assert [view.title for view in chosen.false_alarms] == [
        "cat, score 0.70: not annotated",
        "cat, score 0.60: annotated as dog",
        "dog, score 0.99: annotated with other edges (25% overlap)",
    ]
    assert (chosen.missed, chosen.invented) == (4, 3)
    assert clock(59.97, 1) == "1:00.0"


@pytest.mark.parametrize(("length", "seconds"), [(0.07, 4.2), (5, 60)])
def test_a_stretch_suits_the_events_and_those_that_overlap_get_lanes(length, seconds):
    judged = [one for n in range(20) for one in hit(2 * n * length, (2 * n + 1) * length, "a")]
    judged += miss(500, 500 + length, "a") + miss(500 + length / 2, 500 + 2 * length, "b")
    first, second = choose_views(judged, whole(1000)).stretches
    assert first.end - first.start == pytest.approx(seconds)
    assert [(box.event.label, box.lane) for box in first.annotated] == [("a", 0), ("b", 1)]
    assert first.annotated[0].width == pytest.approx(100 * length / seconds, abs=0.01)
    assert (second.start, {box.lane for box in second.found}) == (0, {0})


def test_no_view_reaches_into_train():
    pieces = [
        Clip(f"s/a.wav#t={start}", "a", "", "", "", "test", 5, "", "", 0, start=start, end=end)
        for start, end in [(15, 20), (10, 15), (30, None)]
    ]
    tested = list(joined(pieces))
    assert tested == [("s/a.wav", "a", 10, 20), ("s/a.wav", "a", 30, 35)]
    chosen = choose_views(miss(9, 13, "x") + alarm(34.5, 35, "x", 1), tested)
    assert [(view.start, view.end) for view in chosen.in_turn()] == [(10, 20), (10, 20), (33, 35)]
    assert (chosen.misses[0].annotated[0].left, chosen.misses[0].annotated[0].width) == (0, 30)
    assert choose_views([], tested).in_turn() == []


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A missed tone of 3 kHz at 70 s, and a false alarm in a recording that has gone."""
    folder, time = tmp_path_factory.mktemp("planted"), np.arange(72 * 8000) / 8000
    write_wav(
        path := folder / "a.wav",
        0.05 * np.sin(6000 * np.pi * time) * (abs(time - 70.25) < 0.25),
        8000,
    )
    judged = miss(70, 70.5, MARKUP, str(path)) + alarm(1, 2, "cat", 0.9, "gone.wav")
    chosen = choose_views(judged, whole(72, str(path)) + whole(9, "gone.wav"))
    TimelineResult(dataset="d", views=chosen).write(folder / "timeline.json")
    return folder / "timeline.json"


def sounds(planted, out, megabytes):
    files = {"catalogues": [], "clips": [], "timelines": [planted, planted], "job": quiet_job(out)}
    run_stage("excerpts", {"out": out, "limits": {"audio_mb": megabytes}, **files})
    lines = (out / "events/d.js").read_text().splitlines()[1:-1]
    return dict(json.loads(line[:-1]) for line in lines)


def test_the_sound_and_the_picture_lie_under_their_event(planted, tmp_path):
    (view,) = TimelineResult.read(planted).views.misses
    assert (view.start, view.end, view.annotated[0].left) == (69.25, 71.25, 37.5)
    made = sounds(planted, tmp_path / "audio", 1)
    sound, picture = (b64decode(url.split(",")[1]) for url in made[view.key])
    (tmp_path / "a.mp3").write_bytes(sound)
    loud = np.flatnonzero(np.abs(load_audio(tmp_path / "a.mp3", 16000)) > 0.3) / 16000
    assert [loud[0], loud[-1]] == pytest.approx([0.75, 1.25], abs=0.005)
    light = np.array(Image.open(BytesIO(picture)).convert("L")).astype(float)
    assert light.mean(axis=1).argmax() == pytest.approx(128 * 5 / 8, abs=1.5)
    lit = np.flatnonzero(light[80] > 0.9 * light[80].max()) / light.shape[1]
    assert [lit[0], lit[-1]] == pytest.approx([0.375, 0.625], abs=0.005)


@pytest.mark.parametrize(("megabytes", "count"), [(0, 0), (0.17, 1), (1, 2)])
def test_the_views_keep_to_the_reports_limit(planted, tmp_path, megabytes, count):
    assert len(sounds(planted, tmp_path / "audio", megabytes)) == count
    assert not count or (tmp_path / "audio/events/d.js").stat().st_size <= megabytes * 1e6


def test_a_view_plays_from_where_it_is_pressed(planted, tmp_path, browser):
    record = record_of(tmp_path, np.intp(THREE == 1)).replace(dataset="d")
    write_assets((report := tmp_path / "report") / "assets")
    sounds(planted, report / "audio", 1)
    rest = {"command": "", "findings": [], "sections": {}, "answers": None, "browser": False}
    chosen = TimelineResult.read(planted).views
    write_page(page := report / "index.html", "cell.html", record=record, timeline=chosen, **rest)
    assert str(planted.parent) not in page.read_text("utf-8")
    with visiting(browser, report) as tab:
        tab.goto(page.as_uri())
        stretch, missed, invented = tab.locator(".view").all()
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert missed.locator(".lanes span").text_content() == MARKUP
        assert [view.locator("img").count() for view in (stretch, missed, invented)] == [1, 1, 0]
        assert invented.locator(".false-alarm").first.is_visible()
        assert tab.locator("#silent").is_visible()

        picture = stretch.get_by_role("slider")
        picture.click(position={"x": picture.bounding_box()["width"] / 5, "y": 20})
        moved = "[aria-valuenow]" + "".join(f":not([aria-valuenow^='{n}.'])" for n in (0, 5, 6))
        stretch.locator(moved).wait_for()
        began = stretch.locator("audio").evaluate("(audio) => audio.played.start(0)")
        assert began == pytest.approx(30 / 5, abs=0.1)

        missed.get_by_role("slider").press("ArrowRight")
        assert missed.locator("b").evaluate("(cursor) => cursor.style.left") == "5%"
        missed.get_by_role("slider").press(" ")
        assert stretch.locator("audio").evaluate("(audio) => audio.paused")

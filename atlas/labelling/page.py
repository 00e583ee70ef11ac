"""The one file in which a round's clips are heard and labelled."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from atlas.audio import UnreadableClip
from atlas.corpora.clips import Clip
from atlas.corpora.listing import PICKED, SKIPPED
from atlas.corpora.reading import openers, reading_order
from atlas.events import span_name
from atlas.files import Json, fingerprint
from atlas.labelling.desk import Desk
from atlas.labelling.sheet import BOM, Sheet, cells_of, labels_of
from atlas.report.excerpts import BIT_RATE, SEARCHED_SECONDS, audible
from atlas.report.pages import write_page
from atlas.report.progress import Reporter
from atlas.spreadsheets import guard

MOST_CLIPS, LONGEST_SECONDS = 1000, 30
BUDGET, PICTURE = 50_000_000, 20_000  # bytes: of all sounds and pictures, and kept for one picture
PER_SECOND = BIT_RATE / 8 * 4 / 3  # bytes, in base64


def write_labelling_page(
    desk: Desk, sheet: Sheet, clips: Sequence[Clip], keyed: bool, command: str, reporter: Reporter
) -> None:
    """clips: those of the sheet's first rows. keyed: whether each class has a key."""
    header, rows = cells_of(sheet)
    data = {
        "token": desk.notes.token,
        "round": fingerprint([rows[: len(clips)], labels_of(sheet)])[:12],
        "download": f"{desk.download}.csv",
        "classes": sorted(set(labels_of(sheet).values())) if keyed else None,
        "skipped": [[name.removeprefix(BOM) for name in header].index(PICKED), SKIPPED],
        "clips": _heard(clips, reporter),
        "table": [list(map(guard, row)) for row in (header, *rows)],
    }
    about: Json = {"dataset": desk.dataset, "table": desk.table, "command": command}
    write_page(desk.page, "labelling.html", data=data, **about)


def _heard(clips: Sequence[Clip], reporter: Reporter) -> list[Json]:
    seconds = min(LONGEST_SECONDS, int((BUDGET / len(clips) - PICTURE) / PER_SECOND))
    shown: list[Json] = [
        {
            "name": span_name(Path(clip.path).name, clip.start, clip.end),
            "length": f"{clip.seconds:.1f} s"
            + (f", of which a loud {seconds} s are played" if clip.seconds > seconds else ""),
        }
        for clip in clips
    ]
    order = reading_order(clips)
    for row, opener in zip(
        order, openers([clips[n] for n in order], SEARCHED_SECONDS), strict=True
    ):
        with suppress(UnreadableClip):
            sound, picture = audible(opener(), clips[row].seconds, seconds)
            shown[row] |= {"sound": sound, "picture": picture if len(picture) < PICTURE else ""}
    if lost := [clip.path for clip, one in zip(clips, shown, strict=True) if "sound" not in one]:
        reporter.note(f"Warning: the page cannot play {len(lost)} of its clips, such as {lost[0]}.")
    return shown

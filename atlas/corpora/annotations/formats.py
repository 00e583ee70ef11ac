"""Opening an annotation file, and choosing where its labels come from.

The readers are our own, and the tests compare them with crowsetta. Its version 5.1.2 refuses a
Raven table with no rows, an empty label and the label NA. It drops an Audacity label without
frequencies after one with them, and reads a TextGrid's time 5e-05 as 5 s.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from atlas.corpora.annotations.audacity import label_track
from atlas.corpora.annotations.praat import text_grid
from atlas.corpora.annotations.raven import selection_table
from atlas.corpora.annotations.sheet import Mark, Sheet
from atlas.corpora.cells import tidy
from atlas.errors import InputError, examples
from atlas.limits import MAX_ANNOTATION_BYTES
from atlas.spreadsheets import unguard

# Each gives None for a text that is not in its format, and can tell from the text's beginning.
FORMATS: dict[Callable[[str], Sheet | None], tuple[str, ...]] = {
    selection_table: (".txt", ".tsv", ".csv"),
    label_track: (".txt",),
    text_grid: (".textgrid",),
}
SUFFIXES = {suffix for suffixes in FORMATS.values() for suffix in suffixes}
EMPTY = Sheet([], [], lambda _: [])
HEAD_BYTES = 10_000
MOST_NAMED = 12  # tracks, in an error


def open_sheet(file: Path) -> Sheet | None:
    """Return None for a file that is no annotation, and EMPTY for a .txt without text."""
    readers = [read for read, suffixes in FORMATS.items() if file.suffix.lower() in suffixes]
    if not (readers and file.is_file()):
        return None
    head, size = _text(file, HEAD_BYTES), file.stat().st_size
    if not head.strip() and size <= HEAD_BYTES:
        return EMPTY if label_track in readers else None
    for read in readers:
        try:
            if not read(head):
                continue
        except ValueError:  # it knows its format, and may only miss the rest
            pass
        if size > MAX_ANNOTATION_BYTES:
            limit = f"{MAX_ANNOTATION_BYTES / 1e6:g} MB"
            raise InputError(f"{file} is larger than the limit of {limit}. Divide it.")
        with _explained(file):
            return read(_text(file, size))
    return None


def choose_tracks(sheets: Mapping[Path, Sheet], label: str | None) -> dict[Path, str]:
    """Return the track to read in each file. label: the one that the user chose.

    What is likely in one file is so in all, for a tier may be empty in some.
    """
    likely = {_plain(name) for sheet in sheets.values() for name in sheet.likely}
    wanted, chosen = {_plain(label)} if label else likely, {}
    for file, sheet in sheets.items():
        tracks = [name for name in sheet.tracks if _plain(name) in wanted]
        tracks = [name for name in tracks if name == label] or tracks
        if label and sheet.tracks and not tracks:
            choices = examples(map(repr, sheet.likely + sheet.unread or sheet.tracks), MOST_NAMED)
            raise InputError(f"{file} has no column or tier {label!r}. It has {choices}.")
        if len(tracks) > 1:
            choices = examples(map(repr, tracks), MOST_NAMED)
            raise InputError(
                f"{file} could take its labels from any of {choices}. Choose one with --label, or "
                "pass --label folder to leave the annotations unread."
            )
        chosen[file] = "".join(tracks)
    if label and not any(chosen.values()):
        file = next(iter(sheets))
        raise InputError(f"{file} has no column or tier {label!r}, nor any. Leave --label out.")
    return chosen


def read_marks(file: Path, sheet: Sheet, track: str) -> list[Mark]:
    with _explained(file):
        marks = [mark._replace(label=unguard(tidy(mark.label))) for mark in sheet.marks(track)]
    if any("\ufffd" in mark.label + mark.recording for mark in marks):
        raise InputError(f"{file} is not UTF-8 or UTF-16 text. Save it as UTF-8.")
    return marks


def _plain(name: str) -> str:
    return tidy(name).casefold()


def _text(file: Path, most: int) -> str:
    with file.open("rb") as opened:
        data = opened.read(most)
    text = data.decode(json.detect_encoding(data), "replace")  # which of the UTF encodings
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{file}: {error}.") from error

"""From annotation files to the entries of a listing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from atlas.checks import annotations as checks
from atlas.corpora.annotations.formats import choose_tracks, read_marks
from atlas.corpora.annotations.matching import Placed, clip_name
from atlas.corpora.annotations.sheet import Mark
from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing, check_count
from atlas.errors import InputError
from atlas.events import NO_CLASS, span_name

TASK = "detect"  # that annotations suggest
LAYOUT = "annotated recordings"
ONLY_CLASS = "event"  # where no annotation has a label
SAME_SECONDS = 0.002  # formats round their times differently


class Marked(NamedTuple):
    mark: Mark
    file: str  # the annotation file that holds it


def list_events(
    source: Path, root: Path, files: Sequence[Path], placed: Sequence[Placed], label: str | None
) -> Listing:
    """files: every recording, annotated or not. Their names are relative to `root`."""
    placed = [one for one in placed if one.recordings]
    tracks = choose_tracks({one.file: one.sheet for one in placed}, label)
    annotated: dict[Path, list[Marked]] = {}
    sources: dict[Path, list[str]] = {}
    count = 0
    for one in placed:
        for file in dict.fromkeys(one.recordings.values()):
            annotated.setdefault(file, [])
            sources.setdefault(file, []).append(one.name)
        marks = read_marks(one.file, one.sheet, tracks[one.file])
        check_count(source, count := count + len(marks))
        for mark in marks:
            if mark.recording in one.recordings:
                annotated[one.recordings[mark.recording]].append(Marked(mark, one.name))
    listing = _listing(source, {file: clip_name(root, file) for file in files}, annotated)
    read = {tracks[one.file]: one.name for one in placed if tracks[one.file]}
    unread = [] if label else [name for one in placed for name in one.sheet.unread]
    warnings = [
        *checks.joined_annotations([names for names in sources.values() if len(names) > 1]),
        *checks.labels_from_several_tracks(read),
        *checks.unread_tracks(list(read), list(dict.fromkeys(unread))),
        *listing.warnings,
    ]
    return replace(listing, warnings=warnings)


def _listing(source: Path, names: dict[Path, str], annotated: dict[Path, list[Marked]]) -> Listing:
    every = [marked for marks in annotated.values() for marked in marks]
    points = [marked for marked in every if _is_point(marked)]
    spans = [marked for marked in every if not _is_point(marked)]
    if not spans:
        held = "only points in time, and an event needs a length" if points else "no event"
        raise InputError(
            f"The annotations of {source} mark {held}. To read the audio without them, name its "
            "folder and pass --label folder."
        )
    default = "" if any(marked.mark.label for marked in spans) else ONLY_CLASS
    splits = _splits(source, [names[file] for file in annotated])
    entries, eventless, repeated = [], [], []
    for file, name in names.items():
        events, again = _distinct(source, name, annotated.get(file, []))
        split = splits.get(name, "")
        repeated += again
        entries += [
            Entry(
                span_name(name, start, end),
                file,
                label or default,
                split=split,
                start=start,
                end=end,
            )
            for start, end, label, _ in events
        ]
        if not events:  # with only points it is not known to be without events
            label = NO_CLASS if annotated.get(file) == [] else ""
            eventless.append(Entry(name, file, label, split=split))
    warnings = [
        *checks.point_annotations([marked.file for marked in points]),
        *checks.unlabelled_annotations([m.file for m in spans if not m.mark.label], default),
        *checks.repeated_annotations(repeated),
        *checks.annotations_across_files([m.file for m in spans if m.mark.end is None]),
    ]
    twice = (one.clip_id for one, other in pairwise(entries) if one.clip_id == other.clip_id)
    clash = next((f"In {source}, {span} has two labels." for span in twice), "")
    listing = Listing(str(source), LAYOUT, entries, task=TASK, warnings=[*warnings])
    return replace(listing, eventless=eventless, relabelled=clash, labels_from="annotations")


def _is_point(marked: Marked) -> bool:
    return marked.mark.start == marked.mark.end


def _splits(source: Path, names: Sequence[str]) -> dict[str, str]:
    """A split's folder may stand at any depth, as in audio/train/site/a.wav."""
    splits = {name: next(_sides(name), "") for name in names}
    given = {bool(split): name for name, split in splits.items()}
    if len(given) > 1:
        raise InputError(
            f"In {source}, {given[True]} is in a split's folder and {given[False]} is not. Put "
            "every annotated recording in train, validation or test, or rename those folders."
        )
    return splits


def _sides(name: str) -> Iterator[str]:
    folders = [] if name.startswith("/") else name.lower().split("/")[:-1]
    return (SPLIT_WORDS[folder] for folder in folders if folder in SPLIT_WORDS)


def _distinct(source: Path, name: str, marks: list[Marked]) -> tuple[list[Mark], list[str]]:
    """Return a recording's events in order, each once, and the files that repeat one."""
    events, again = [], []
    sounding: dict[str, list[tuple[float, float, str]]] = {}  # by label
    for mark, file in sorted(marks, key=lambda m: (m.mark.start, m.mark.end or 0, m.mark.label)):
        start, end = mark.start, mark.start if mark.end is None else mark.end
        if start == mark.end:
            continue
        # An event that began its own half length ago can share too little with this one.
        before = [b for b in sounding.get(mark.label, []) if 2 * start <= b[0] + max(b[:2])]
        if any(max(start - s, abs(end - e)) < SAME_SECONDS for s, e, _ in before):
            again.append(file)
            continue
        for first, last, other in before:
            if other != file and 2 * (min(end, last) - start) >= max(end, last) - first:
                raise InputError(
                    f"In {source}, {other} and {file} both mark {mark.label!r} at {start:.2f} s "
                    f"of {name}, with different times. Keep one of them, or make one file of both."
                )
        sounding[mark.label] = [*before[-100:], (start, end, file)]
        events.append(mark)
    return events, again

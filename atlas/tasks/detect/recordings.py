"""From a source's entry for each event to an entry for each annotated recording."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from atlas.checks import events as checks
from atlas.checks.annotations import repeated_annotations, unlabelled_annotations
from atlas.checks.labels import labels_typed_twice
from atlas.corpora.listing import Entry, Listing, is_span
from atlas.errors import InputError
from atlas.events import NO_CLASS, Event, without_times
from atlas.report.rows import groups

if TYPE_CHECKING:
    from atlas.corpora.clips import Clip

PLACE = ("split", "group", "fold")  # what a table may say of each event


def as_cell(events: Iterable[Event]) -> str:
    """An event that lasts to an end which is not yet known has null for it."""
    rows = [[start, None if end == math.inf else end, label] for start, end, label, _ in events]
    return json.dumps(rows, ensure_ascii=False, separators=(",", ":"))


def events_of(clip: "Entry | Clip") -> list[Event]:
    """An event without a label marks a time that is neither learned from nor scored."""
    rows = json.loads(clip.events or "[]")
    return [Event(start, math.inf if end is None else end, label) for start, end, label in rows]


def rarest_classes(entries: Sequence[Entry]) -> list[str]:
    """Return, for each entry, the class of its recording that the fewest recordings have."""
    classes = {
        path: {event.label for entry in own for event in events_of(entry)} - {""}
        for path, own in groups(entries, lambda entry: entry.path).items()
    }
    counts = Counter(name for own in classes.values() for name in own)
    return [min(classes[e.path], key=lambda n: (counts[n], n), default=NO_CLASS) for e in entries]


def middle(event: Event) -> float:
    return (event.start + event.end) / 2


def recording_name(entry: Entry) -> str:
    return without_times(entry.clip_id) if is_span(entry) else entry.clip_id


def by_recording(listing: Listing) -> Listing:
    rows = groups([*listing.entries, *listing.eventless], lambda entry: entry.path).values()
    annotated = [own for own in rows if any(entry.label for entry in own)]
    every = [entry for own in annotated for entry in own if _is_event(entry)]
    if not any(entry.label and is_span(entry) for entry in every):
        raise InputError(
            f"{listing.source} has no event to detect. That needs annotation files beside the "
            "recordings, or a table with the columns path, start, end and label."
        )
    unmarked = [recording_name(own[0]) for own in rows if not any(entry.label for entry in own)]
    same = groups(every, lambda entry: (entry.path, _event(entry))).values()
    of_rows = [
        *repeated_annotations([recording_name(entry) for own in same for entry in own[1:]]),
        *unlabelled_annotations([recording_name(e) for e in every if not e.label], ""),
    ]
    told = {getattr(warning, "check", "") for warning in listing.warnings}
    warnings = [
        *listing.warnings,
        *(warning for warning in of_rows if warning.check not in told),
        *checks.recordings_not_annotated(unmarked),
        *checks.events_without_times([entry.clip_id for entry in every if not is_span(entry)]),
        *labels_typed_twice([entry.label for entry in every]),
    ]
    entries = [section for own in annotated for section in _sections(own)]
    plain = replace(listing, eventless=[], max_seconds=None, relabelled="")
    return replace(plain, entries=entries, warnings=warnings)


def _is_event(entry: Entry) -> bool:
    return entry.label.casefold() != NO_CLASS and bool(entry.label or is_span(entry))


def _event(entry: Entry) -> Event:
    return Event(entry.start, math.inf if entry.end is None else entry.end, entry.label)


def _sections(rows: Sequence[Entry]) -> Iterator[Entry]:
    """Yield a recording whole, or cut where its rows change their split, group or fold."""
    rows = sorted(rows, key=_event)
    said = {role: next(filter(None, (getattr(row, role) for row in rows)), "") for role in PLACE}

    def place(row: Entry) -> dict[str, str]:
        said.update({role: value for role in PLACE if (value := getattr(row, role))})
        return dict(said)

    runs = [(where, list(run)) for where, run in groupby(rows, place)]
    borders = [0.0]
    for (_, before), (_, after) in pairwise(runs):
        ended = min(max(_event(row).end for row in before), after[0].start)
        borders.append(max(borders[-1], round((ended + after[0].start) / 2, 6)))
    name, path = recording_name(rows[0]), rows[0].path
    for (where, run), start, end in zip(runs, borders, [*borders[1:], None], strict=True):
        events = as_cell(dict.fromkeys(_event(row) for row in run if _is_event(row)))
        yield Entry(name, path, NO_CLASS, **where, start=start, end=end, events=events)

"""From a listing to one row of tags for each clip, and splits that keep the rare tags."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from atlas.checks import Caveat
from atlas.checks.labels import labels_typed_twice, placeholder_labels
from atlas.checks.values import commas_kept_in_tags
from atlas.corpora.listing import Entry, Listing
from atlas.errors import InputError
from atlas.events import NO_CLASS, without_times
from atlas.tasks.tag.spelling import joined, read_tags

MOST_GROWTH = 1.5  # of test's share, to take in rare tags
AGREED = ("group", "split", "fold")  # by the rows of one clip


def tagged_clips(listing: Listing) -> tuple[list[Entry], list[Caveat]]:
    """A clip that has several rows gets the tags of them all."""
    entries, labels = listing.entries, {entry.label for entry in listing.entries}
    of_events = listing.labels_from == "annotations"  # whose class is one name
    if of_events:
        entries = [*map(_whole_recording, entries), *listing.eventless]
        found = {label: [label] for label in (labels | {NO_CLASS}) - {""}}
    else:
        found = read_tags(labels)
    rows: dict[str, list[Entry]] = {}
    for entry in entries:
        rows.setdefault(entry.clip_id, []).append(entry)
    clips, every = [], list[str]()
    for name, own in rows.items():
        said = {tag for entry in own if entry.label for tag in found[entry.label]}
        tags = {tag for tag in said if tag.casefold() != NO_CLASS}
        if tags and tags != said and not of_events:
            raise InputError(
                f"{listing.source}: {name} has the tag '{min(tags)}' beside '{NO_CLASS}', which "
                "says that a clip has no tag. Remove one of them."
            )
        label = joined(tags) if any(entry.label for entry in own) else ""
        clips.append(replace(own[0], label=label, **_agreed(listing.source, own)))
        every += tags
    loose = {t for label, own in found.items() if label[0] not in "[({" for t in own if "," in t}
    kept = commas_kept_in_tags([] if of_events else sorted(loose))
    return clips, [*labels_typed_twice(every), *placeholder_labels(every), *kept]


def _whole_recording(event: Entry) -> Entry:
    return replace(event, clip_id=without_times(event.clip_id), start=0.0, end=None)


def _agreed(source: str, rows: Sequence[Entry]) -> dict:
    agreed = {}
    for role in AGREED if len(rows) > 1 else ():
        if len(said := {getattr(row, role) for row in rows} - {""}) > 1:
            raise InputError(
                f"{source}: the rows of {rows[0].clip_id} differ in their {role}: "
                f"{' and '.join(map(repr, sorted(said)))}. Give it one."
            )
        agreed[role] = next(iter(said), "")
    return agreed


def rarest_tags(tags: NDArray) -> NDArray[np.intp]:
    """Return the column of each clip's rarest tag, or -1 if it has none."""
    order = np.argsort(tags.sum(axis=0), kind="stable")
    return np.where(tags.any(axis=1), order[tags[:, order].argmax(axis=1)], -1)


def with_rare_tags(
    splits: Sequence[str], tags: NDArray, units: Sequence[int], fraction: float
) -> list[str]:
    """Move units so that train has every tag, and test each that it can take without robbing it."""
    _, unit_of, sizes = np.unique(units, return_inverse=True, return_counts=True)
    has = np.zeros((len(sizes), tags.shape[1]), bool)
    clips, columns = np.nonzero(tags)
    has[unit_of[clips], columns] = True
    held = np.bincount(unit_of, np.array(splits) == "test") > 0
    for column in has.T:
        if column.any() and not column[~held].any():
            held[column.argmax()] = False
    in_train, room = has[~held].sum(axis=0), MOST_GROWTH * fraction * len(splits)
    for tag in np.argsort(-in_train, kind="stable"):
        if has[held, tag].any():
            continue
        for unit in np.flatnonzero(has[:, tag]):
            if (in_train[has[unit]] > 1).all() and sizes[held].sum() + sizes[unit] <= room:
                held[unit], in_train = True, in_train - has[unit]
                break
    return np.where(held[unit_of], "test", "train").tolist()

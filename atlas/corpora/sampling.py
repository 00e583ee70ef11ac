"""A seeded sample of a corpus, drawn from its listing before any audio is opened.

The clips are put in one order, and a sample is its beginning. So a larger sample holds a smaller.
The order depends on the clips' names, and not on where they stand in a table.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import TypeVar

from atlas.checks.sampling import only_a_sample
from atlas.corpora.listing import Entry, Listing, is_span
from atlas.errors import InputError
from atlas.events import without_times
from atlas.limits import FEWEST_IN_TRAIN
from atlas.record import Sample
from atlas.report.rows import groups
from atlas.tasks import TASKS

LEAST_OF_CLASS = {"train": 10, "validation": 2, "test": 2}  # that come before any proportion
LEAST_SHARE = 0.15  # of the sample, for a split that the corpus gives
FIRST_GROUPS = 10  # of a class, that give a clip before any gives its second. Folds do the same.

Rows = list[int]
Key = TypeVar("Key")


def sampled(listing: Listing, most: int | None, seed: int) -> Listing:
    """Return the listing with at most so many clips, or recordings if its task reads them whole."""
    if not most:
        return listing
    task, every = TASKS[listing.task], listing.entries
    names = list(map(task.drawn_with, every))
    rows = [own[0] for own in groups(range(len(every)), names.__getitem__).values()]
    if len(rows) <= most:
        return listing
    strata = task.sample_strata(every)
    order, noun = _order(every, strata, rows, seed), task.drawn
    train = [
        (place, strata[row]) for place, row in enumerate(order) if _split(every[row]) == "train"
    ]
    firsts = {stratum: place for place, stratum in reversed(train) if stratum}
    needed = 1 + max([0, *firsts.values(), *(place for place, _ in train[:FEWEST_IN_TRAIN])])
    if most < needed:
        raise InputError(
            f"{listing.source}: a sample of {most:,} {noun} is too small to give train some of "
            f"every label. Raise --max-clips to {needed:,} at the very least."
        )
    taken, left_out = order[:most], sum(bool(strata[row]) for row in order[most:])
    sample = Sample(size=most, of=len(rows), counts=noun, labelled_left_out=left_out)
    boosted = _boosted([strata[row] for row in taken], [strata[row] for row in rows])
    kept = {names[row] for row in taken}
    return replace(
        listing,
        entries=[entry for entry, name in zip(every, names, strict=True) if name in kept],
        warnings=[*only_a_sample(most, len(rows), noun, boosted), *listing.warnings],
        sample=sample,
    )


def _order(entries: Sequence[Entry], strata: Sequence[str], rows: Rows, seed: int) -> Rows:
    """Labelled clips come first. Any beginning is in proportion by class, fold and group."""

    def chance(*names: str) -> float:
        digest = blake2b(repr((seed, *names)).encode(), digest_size=8).digest()
        return int.from_bytes(digest) / 2**64

    def spread(own: Rows, keys: Sequence[Callable[[Entry], str]], *above: str) -> Rows:
        if not keys:
            return sorted(own, key=lambda row: chance(entries[row].clip_id))
        parts = groups(own, lambda row: keys[0](entries[row]))
        starts = {name: chance(*above, name) for name in parts}
        least = dict.fromkeys(sorted(parts, key=starts.__getitem__)[:FIRST_GROUPS], 1)
        ordered = {name: spread(part, keys[1:], *above, name) for name, part in parts.items()}
        return interleaved(ordered, starts, least)

    def by_class(own: Rows, split: str) -> Rows:
        parts = groups(own, strata.__getitem__)
        ordered = {n: spread(part, [_fold, _group], split, n) for n, part in parts.items()}
        starts = {name: chance(split, name) for name in parts}
        return interleaved(ordered, starts, dict.fromkeys(parts, LEAST_OF_CLASS[split]))

    def by_split(own: Rows) -> Rows:
        parts = groups(own, lambda row: _split(entries[row]))
        ordered = {split: by_class(part, split) for split, part in parts.items()}
        starts = {split: chance(split) for split in parts}
        return interleaved(ordered, starts, dict.fromkeys(parts, 1), LEAST_SHARE * len(own))

    if not any(strata[row] and _split(entries[row]) == "train" for row in rows):
        return by_split(rows)
    labelled = groups(rows, lambda row: bool(strata[row]))
    return [*by_split(labelled[True]), *by_split(labelled.get(False, []))]


def interleaved(
    parts: Mapping[Key, Rows],
    starts: Mapping[Key, float],
    least: Mapping[Key, int],
    fewest: float = 0,
) -> Rows:
    """Take the `least` of each part by turns, and the rest at a pace that is its size.

    starts: from 0 to 1, where in its step each part comes. fewest: what a smaller size counts as.
    """
    if len(parts) == 1:
        return next(iter(parts.values()))
    places = []
    for name, part in parts.items():
        first, start, size = least.get(name, 0), starts[name], max(len(part), fewest)
        places += [(0, n + start, row) for n, row in enumerate(part[:first])]
        places += [(1, (n + start) / size, row) for n, row in enumerate(part[first:], first)]
    return [row for _, _, row in sorted(places)]


def _split(entry: Entry) -> str:
    return entry.split or "train"


def _fold(entry: Entry) -> str:
    return entry.fold


def _group(entry: Entry) -> str:
    return entry.group or (without_times(entry.clip_id) if is_span(entry) else "")


def _boosted(taken: Sequence[str], every: Sequence[str]) -> float:
    """Return the share of the sample's labelled clips that rare labels have beyond their due."""
    ours, all_ = Counter(filter(None, taken)), Counter(filter(None, every))
    due = ours.total() / max(all_.total(), 1)
    return sum(max(count - 1 - due * all_[name], 0) for name, count in ours.items()) / len(taken)

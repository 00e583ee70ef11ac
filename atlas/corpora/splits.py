"""Holding out test clips: seeded, stratified, and whole by unit."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from atlas.files import fingerprint

VALIDATION_SHARE = 0.15  # of train


def link_units(groups: Sequence[str], sounds: Sequence[str], seed: int) -> list[int]:
    """Number the sets of clips that are linked by a group or by identical audio.

    The numbers are a seeded shuffle that depends on the audio alone. So renaming files or
    sorting a table changes no split, and adding clips changes few.
    """
    rows = np.arange(len(sounds))
    ends = np.tile(rows, 2), np.concatenate([_first_rows(groups), _first_rows(sounds)])
    graph = coo_array((np.ones(2 * len(rows)), ends), shape=(len(rows),) * 2)
    components = connected_components(graph, directed=False)[1].tolist()
    numbers: dict[int, int] = {}
    for row in sorted(range(len(sounds)), key=lambda row: fingerprint([seed, sounds[row]])):
        numbers.setdefault(components[row], len(numbers))
    return [numbers[component] for component in components]


def _first_rows(keys: Sequence[str]) -> list[int]:
    """Return the first row that has each row's key. An empty key is shared with no other row."""
    first: dict[str, int] = {}
    return [first.setdefault(key, row) if key else row for row, key in enumerate(keys)]


def hold_out(labels: Sequence[str], units: Sequence[int], fraction: float) -> list[str]:
    """Return 'train' or 'test' for each clip. Unlabelled clips are a stratum of their own.

    Units are tried in the order of their numbers. One goes to test if that brings the classes
    nearer to their shares, and never if train would lose a class.
    """
    totals = Counter(labels)
    members: dict[int, dict[str, int]] = defaultdict(dict)
    for (unit, label), count in Counter(zip(units, labels, strict=True)).items():
        members[unit][label] = count
    held: Counter[str] = Counter()
    test = set()

    def allowed(unit: int) -> bool:
        return all(held[label] + n < totals[label] for label, n in members[unit].items())

    def added_error(unit: int) -> float:
        return math.fsum(  # exact, so that the order of the rows cannot tip a tie
            n * (n + 2 * (held[label] - fraction * totals[label])) / totals[label]
            for label, n in members[unit].items()
        )

    for unit in sorted(members):
        if allowed(unit) and added_error(unit) < 0:
            held.update(members[unit])
            test.add(unit)
    if not any(held):
        # Every labelled group is too large for the share, as with two speakers. One is better
        # than no test at all.
        large = [unit for unit in sorted(members) if sum(members[unit].values()) > 1]
        if usable := [unit for unit in large if any(members[unit]) and allowed(unit)]:
            test.add(min(usable, key=added_error))
    return ["test" if unit in test else "train" for unit in units]


def split_speech(
    spoken: Sequence[bool],
    given: Sequence[str],
    units: Sequence[int],
    sounds: Sequence[int],
    test_fraction: float,
) -> list[str]:
    """Return each clip's split. Transcripts in train always leave some to validate on.

    spoken: whether a clip has a transcript. given: the corpus's own splits, if it has any.
    sounds: as `units`, but without the groups, for when there are too few to keep whole.
    """
    splits = list(given) or ["train"] * len(spoken)

    def take(split: str, fraction: float, among: list[int]) -> None:
        for numbers in (units, sounds):
            # Validation has no use for a clip without text, and geometry on train has.
            useful = {numbers[row] for row in among if spoken[row] or split == "test"}
            rows = [row for row in among if numbers[row] in useful]
            strata = ["spoken" if spoken[row] else "" for row in rows]
            sides = hold_out(strata, [numbers[row] for row in rows], fraction)
            held = [row for row, side in zip(rows, sides, strict=True) if side == "test"]
            if any(spoken[row] for row in held) or not any(strata):
                break
        for row in held:
            splits[row] = split

    if not given:
        take("test", test_fraction, list(range(len(spoken))))
    having = {split for split, has in zip(splits, spoken, strict=True) if has}
    if "train" in having and "validation" not in having:
        train = [row for row, split in enumerate(splits) if split == "train"]
        count = sum(spoken[row] for row in train)
        take("validation", max(VALIDATION_SHARE, 1 / count), train)
    return splits

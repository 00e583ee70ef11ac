"""What a corpus is allowed to hold, but could make a score mislead."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

from atlas.audio import AudioFacts
from atlas.corpora.clips import Clip
from atlas.corpora.listing import Entry
from atlas.corpora.text import normalise
from atlas.errors import examples

FEW_CLIPS = 50
PLACEHOLDERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"})
# As programs write them. The case matters, since 'na' is a word of Swahili, Hausa and Welsh.
NO_TEXT = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"})


@lru_cache(4096)
def plain_spelling(name: str) -> str:
    """Return one form for names that were probably meant as one: Ann and ann, or 7 and 7.0."""
    name = unicodedata.normalize("NFKC", name).casefold()
    try:
        return str(Decimal(name).normalize())
    except ArithmeticError:
        return name


def find_doubts(clips: Sequence[Clip], facts: Sequence[AudioFacts]) -> list[str]:
    """Return a warning for each kind of doubt about clips that have their splits."""
    sounds = [fact.sound for fact in facts]
    names = [clip.clip_id for clip in clips]
    labels = [clip.label for clip in clips]
    splits = [clip.split for clip in clips]
    groups = [clip.group for clip in clips]
    spellings = [plain_spelling(label) for label in labels]
    found = {
        "Identical audio is in more than one split, which inflates scores": [
            " = ".join(names[row] for row in rows) for rows in _clashes(sounds, splits)
        ],
        "Identical audio has different labels": [
            " = ".join(names[row] for row in rows) for rows in _clashes(sounds, labels)
        ],
        "Groups are in more than one split, which can inflate scores": [
            groups[rows[0]] for rows in _clashes(map(plain_spelling, groups), splits)
        ],
        "Labels that differ only in case or in how they are typed count as different classes": [
            " and ".join(repr(labels[row]) for row in rows) for rows in _clashes(spellings, labels)
        ],
        "These labels count as classes; leave the cell empty for a clip without a label": [
            repr(label) for label in sorted(set(labels)) if label.casefold() in PLACEHOLDERS
        ],
        "Silent clips were kept": [
            name for name, fact in zip(names, facts, strict=True) if fact.silent
        ],
        "WAV files that end before their headers say were read as far as they go": [
            name for name, fact in zip(names, facts, strict=True) if fact.truncated
        ],
    }
    doubts = [f"{doubt}: {examples(cases)}." for doubt, cases in found.items() if cases]
    if len(clips) < FEW_CLIPS:
        doubts.append(f"With only {len(clips)} clips, the choice of layer is rough.")
    return doubts


def find_text_doubts(entries: Sequence[Entry], sounds: Sequence[str]) -> list[str]:
    """Return a warning for each kind of doubt about transcripts."""
    doubts = []
    if clashes := _clashes(sounds, (normalise(entry.transcript) for entry in entries)):
        cases = (" = ".join(entries[row].clip_id for row in rows) for rows in clashes)
        doubts.append(f"Identical audio has different transcripts: {examples(cases)}.")
    if fillers := Counter(entry.transcript for entry in entries if entry.transcript in NO_TEXT):
        cases = (f"{text!r} ({count})" for text, count in fillers.most_common())
        doubts.append(
            "These transcripts are learned and scored as speech; leave the cell empty for a clip "
            f"without one: {examples(cases)}."
        )
    return doubts


def _clashes(keys: Iterable[Hashable], values: Iterable[str]) -> list[list[int]]:
    """For each key that has several values, return the first row of each value."""
    firsts: dict[Hashable, int] = {}
    clashes: dict[int, dict[str, int]] = {}  # by the key's first row
    values = list(values)
    for row, (key, value) in enumerate(zip(keys, values, strict=True)):
        if key and value and values[first := firsts.setdefault(key, row)] != value:
            clashes.setdefault(first, {values[first]: first}).setdefault(value, row)
    return [list(clashes[first].values()) for first in sorted(clashes)]

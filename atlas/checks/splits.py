"""Which clips a split holds, and what it lets from train into test."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from atlas.checks import Caveat, check, counted
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.spelling import clashes, plain_spelling
from atlas.corpora.splits import Pairs
from atlas.errors import examples

if TYPE_CHECKING:
    from atlas.corpora.clips import Clip

FEW_CLIPS = 50

Clips = Sequence["Clip"]


def split_warnings(clips: Clips, sounds: Sequence[str]) -> list[Caveat]:
    """sounds: a hash of each clip's samples."""
    return [
        *audio_in_two_splits(clips, sounds),
        *audio_with_two_labels(clips, sounds),
        *groups_in_two_splits(clips),
        *few_clips(clips),
    ]


def copy_warnings(clips: Clips, sounds: Sequence[str], copies: Pairs, kept: Pairs) -> list[Caveat]:
    """kept: the near-copies that were kept together by a split of our making."""
    return [
        *near_copies_in_two_splits(clips, sounds, copies),
        *near_copies_kept_together(clips, kept),
    ]


@check("grave")
def audio_in_two_splits(clips: Clips, sounds: Sequence[str]) -> Iterator[str]:
    """Identical audio is in several splits."""
    if found := clashes(sounds, (clip.split for clip in clips)):
        yield (
            "Identical audio is in more than one split, which inflates scores: "
            f"{_cases(clips, found, '=')}. Among {_sharing(sounds, found)}, keep one copy of each "
            "sound."
        )


@check("grave")
def near_copies_in_two_splits(clips: Clips, sounds: Sequence[str], copies: Pairs) -> Iterator[str]:
    """A clip has a near-copy in another split."""
    places: dict[str, dict[str, int]] = {sounds[row]: {} for pair in copies for row in pair}
    for row, (clip, sound) in enumerate(zip(clips, sounds, strict=True)):
        places.get(sound, {}).setdefault(clip.split, row)
    parted = [
        (a, b)
        for one, other in copies
        for a in places[sounds[one]].values()
        for b in places[sounds[other]].values()
        if clips[a].split != clips[b].split
    ]
    if parted:
        yield (
            f"At least {_count(parted)} have a near-copy in another split, which inflates scores: "
            f"{_cases(clips, parted, '~')}. Keep one copy of each recording, or give its copies "
            "one split."
        )


@check("note")
def near_copies_kept_together(clips: Clips, kept: Pairs) -> Iterator[str]:
    """Near-copies were kept in one split."""
    if kept:
        yield (
            f"{_count(kept)} are near-copies, as after lossy coding or resampling, and each was "
            f"kept in one split with its copies: {_cases(clips, kept, '~')}. Keep one copy of each "
            "recording, so that it counts once."
        )


@check("caution")
def audio_with_two_labels(clips: Clips, sounds: Sequence[str]) -> Iterator[str]:
    """Identical audio has different labels."""
    if found := clashes(sounds, (clip.label for clip in clips)):
        yield (
            f"Identical audio has different labels: {_cases(clips, found, '=')}. Correct the "
            f"labels of {_sharing(sounds, found)}."
        )


@check("grave")
def groups_in_two_splits(clips: Clips) -> Iterator[str]:
    """A group is in several splits."""
    groups = [plain_spelling(clip.group) for clip in clips]
    if found := clashes(groups, (clip.split for clip in clips)):
        cases = examples(clips[rows[0]].group for rows in found)
        yield (
            f"Groups are in more than one split, which can inflate scores: {cases}. Among "
            f"{_sharing(groups, found)}, give each group one split."
        )


@check("caution")
def few_clips(clips: Clips) -> Iterator[str]:
    """The corpus has under 50 clips."""
    if len(clips) < FEW_CLIPS:
        yield f"With only {len(clips)} clips, the choice of layer is rough."


@check("caution")
def official_split_unusable(
    listing: Listing, classes: Sequence[str], splits: Sequence[str]
) -> Iterator[str]:
    """The clips are too few for the corpus's official split."""
    in_train = {name for name, split in zip(classes, splits, strict=False) if split == "train"}
    if listing.official_split and not ("test" in splits and in_train == set(classes)):
        yield (
            f"This part of {listing.layout}, with {counted(len(classes), 'clip')}, is too small "
            "for its official split, so a seeded one is used. Its scores are not comparable with "
            "published ones; for those, use the whole corpus."
        )


@check("note")
def clips_without_split(entries: Sequence[Entry]) -> Iterator[str]:
    """Clips with an empty split went to train."""
    if 0 < (unsaid := sum(not entry.split for entry in entries)) < len(entries):
        yield f"Clips with an empty split went to train: {unsaid}. Fill it in to hold them out."


@check("caution")
def no_group_held_out(
    strata: Sequence[str], units: Sequence[int], splits: Sequence[str]
) -> Iterator[str]:
    """Holding out any group would take a class from train.

    strata: each clip's class, or '' where it has no target.
    """
    held = (stratum for stratum, split in zip(strata, splits, strict=True) if split == "test")
    if len(set(units)) < len(units) and any(strata) and not any(held):
        yield (
            "No group could be held out, because train would lose a class, so none of the "
            f"{counted(len(units), 'clip')} is scored. If the labels name the groups themselves, "
            "such as speakers, group by recording instead."
        )


@check("caution")
def skipped_clips(skipped: Sequence[tuple[str, str]], total: int) -> Iterator[str]:
    """Unreadable clips were skipped."""
    if skipped:
        causes = skip_causes(skipped)
        yield f"Skipped {len(skipped)} of {total} clips: {causes}. Mend or remove them."


def skip_causes(skipped: Sequence[tuple[str, str]]) -> str:
    """skipped: each clip's path, and the reason."""
    example = {reason: path for path, reason in reversed(skipped)}
    reasons = Counter(reason for _, reason in skipped).most_common()
    return examples(f"{reason} ({n}, such as {example[reason]})" for reason, n in reasons)


def _cases(clips: Clips, found: Sequence[Sequence[int]], sign: str) -> str:
    return examples(f" {sign} ".join(clips[row].clip_id for row in rows) for rows in found)


def _count(pairs: Pairs) -> str:
    return counted(len({row for pair in pairs for row in pair}), "clip")


def _sharing(keys: Sequence[str], found: Sequence[Sequence[int]]) -> str:
    """Count the clips that have the key of any clash."""
    clashing = {keys[rows[0]] for rows in found}
    return f"these {counted(sum(key in clashing for key in keys), 'clip')}"

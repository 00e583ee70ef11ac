"""From a listing to a checked clip list: open every clip, split, and look for leaks."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from atlas.audio import AudioFacts, UnreadableClip, inspect_audio
from atlas.corpora.clips import Clip
from atlas.corpora.doubts import find_doubts, find_text_doubts, plain_spelling
from atlas.corpora.listing import Entry, Listing, check_count
from atlas.corpora.splits import hold_out, link_units, split_speech
from atlas.corpora.text import normalise
from atlas.errors import InputError, examples
from atlas.limits import MAX_CLASSES, MAX_UTTERANCE_SECONDS

CLIPS_AT_ONCE = 64
FEWEST_IN_TRAIN = 3

Readable = list[tuple[Entry, AudioFacts]]
Skipped = list[tuple[str, str]]  # path, reason


@dataclass(frozen=True)
class Corpus:
    clips: list[Clip]
    split_by: str  # "official", "given" or "seeded"
    warnings: list[str]


def open_clips(
    listing: Listing, threads: int = 1, progress: Callable[[float, float], None] | None = None
) -> tuple[Readable, Skipped]:
    check_count(listing.source, len(listing.entries))
    _check_classes(listing.source, listing.entries)

    def attempt(entry: Entry) -> AudioFacts | str:
        spoken = listing.task == "transcribe" and entry.transcript
        try:
            facts = inspect_audio(
                entry.path, MAX_UTTERANCE_SECONDS + 1 if spoken else listing.max_seconds
            )
        except UnreadableClip as error:
            return error.reason
        if spoken and facts.seconds > MAX_UTTERANCE_SECONDS:
            return (
                f"has a transcript, and is over {MAX_UTTERANCE_SECONDS} s; cut it into utterances"
            )
        return facts

    readable: Readable = []
    skipped: Skipped = []
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(listing.entries), CLIPS_AT_ONCE):
            entries = listing.entries[start : start + CLIPS_AT_ONCE]
            results = pool.map(attempt, entries) if threads > 1 else map(attempt, entries)
            for entry, result in zip(entries, results, strict=True):
                if isinstance(result, str):
                    skipped.append((str(entry.path), result))
                else:
                    readable.append((entry, result))
            if progress:
                progress(start + len(entries), len(listing.entries))
    return readable, skipped


def check_corpus(
    listing: Listing,
    readable: Readable,
    skipped: Skipped,
    *,
    max_skipped: float,
    test_fraction: float,
    seed: int,
) -> Corpus:
    warnings = [*listing.warnings, *check_skipped(listing, skipped, max_skipped)]
    entries = [entry for entry, _ in readable]
    sounds = [facts.sound for _, facts in readable]
    _check_classes(listing.source, entries)

    split_by, splits = "official" if listing.official_split else "given", _given_splits(entries)
    if listing.official_split and not _usable(entries, splits):
        warnings.append(
            f"This part of {listing.layout} is too small for its official split, so a seeded one "
            "is used. Its scores are not comparable with published ones."
        )
        splits = []
    elif splits and (unsaid := sum(not entry.split for entry in entries)):
        warnings.append(f"Clips with an empty split went to train: {unsaid}.")
    groups = [entry.group for entry in entries]
    if not splits and not any(groups):
        groups = [entry.fold for entry in entries]
    units = link_units([plain_spelling(group) for group in groups], sounds, seed)
    if listing.task == "transcribe":
        split_by = split_by if splits else "seeded"
        spoken = [bool(normalise(entry.transcript)) for entry in entries]
        alone = link_units([""] * len(entries), sounds, seed)
        splits = split_speech(spoken, splits, units, alone, test_fraction)
        warnings += find_text_doubts(entries, sounds)
    elif not splits:
        split_by = "seeded"
        splits = hold_out([entry.label for entry in entries], units, test_fraction)
        held = {
            entry.label for entry, split in zip(entries, splits, strict=True) if split == "test"
        }
        if len(set(units)) < len(units) and any(entry.label for entry in entries) and not any(held):
            warnings.append(
                "No group could be held out, because train would lose a class. If the labels "
                "name the groups themselves, such as speakers, group by recording instead."
            )

    clips = [
        Clip(
            clip_id=entry.clip_id,
            path=str(entry.path),
            label=entry.label,
            transcript=entry.transcript,
            group=entry.group,
            split=split,
            seconds=round(facts.seconds, 6),
            sha256=facts.sha256,
            fold=entry.fold,
            unit=unit,
            target=entry.target,
        )
        for (entry, facts), split, unit in zip(readable, splits, units, strict=True)
    ]
    _check_train(listing, clips, sounds)
    warnings += find_doubts(clips, [facts for _, facts in readable])
    return Corpus(clips, split_by, warnings)


def _given_splits(entries: Sequence[Entry]) -> list[str]:
    said = any(entry.split for entry in entries)
    return [entry.split or "train" for entry in entries] if said else []


def _usable(entries: Sequence[Entry], splits: Sequence[str]) -> bool:
    in_train = {e.label for e, split in zip(entries, splits, strict=True) if split == "train"}
    return "test" in splits and in_train == {entry.label for entry in entries}


def check_skipped(listing: Listing, skipped: Skipped, max_skipped: float) -> list[str]:
    if not skipped:
        return []
    total = len(listing.entries)
    example = {reason: path for path, reason in reversed(skipped)}
    reasons = Counter(reason for _, reason in skipped).most_common()
    causes = examples(f"{reason} ({n}, such as {example[reason]})" for reason, n in reasons)
    if len(skipped) == total:
        raise InputError(f"{listing.source}: none of its {total} clips can be read: {causes}.")
    if len(skipped) / total > max_skipped:
        raise InputError(
            f"{listing.source}: {len(skipped)} of {total} clips cannot be read, which is more "
            f"than {max_skipped * 100:g}%: {causes}. To go on without them, raise the limit with "
            "--set max_skipped=1."
        )
    return [f"Skipped {len(skipped)} of {total} clips: {causes}."]


def _check_classes(source: str, entries: Sequence[Entry]) -> None:
    classes = {entry.label for entry in entries} - {""}
    if len(classes) == 1:
        raise InputError(
            f"{source} has only one class, '{classes.pop()}'. Label clips of a second class, "
            "or remove the labels to get a proposal from geometry."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{source} has {len(classes)} classes, and the limit is {MAX_CLASSES}. "
            "Is that the right column of labels?"
        )


def _check_train(listing: Listing, clips: Sequence[Clip], sounds: Sequence[str]) -> None:
    source, train = listing.source, [row for row, clip in enumerate(clips) if clip.split == "train"]
    if (different := len({sounds[row] for row in train})) < FEWEST_IN_TRAIN:
        advice = "Add clips"
        if held := len(clips) - len(train):
            advice = f"Validation and test hold {held} of its {len(clips)} clips. {advice}"
        if listing.task == "transcribe":
            advice += ", with or without transcripts, to make six or more"
        if any(entry.split for entry in listing.entries):
            advice += ", or move some to train"
        raise InputError(
            f"{source} needs at least three different clips in train, and has {different}. "
            f"{advice}."
        )
    absent = {clip.label for clip in clips} - {clips[row].label for row in train} - {""}
    if absent:
        raise InputError(
            f"{source}: no train clip has the class {examples(map(repr, sorted(absent)))}. "
            "Give each class a readable clip in train, or remove the class."
        )

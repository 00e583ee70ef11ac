"""What the spans of one recording share across a split, and where their times may be off."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from atlas.checks import Caveat, check, counted
from atlas.corpora.recordings import Rows, by_recording, end_of
from atlas.errors import examples

if TYPE_CHECKING:
    from atlas.corpora.clips import Clip

TOUCHING = 0.1  # the share of a span that may overlap a neighbour, as annotations often do

Clips = Sequence["Clip"]


def span_warnings(clips: Clips, by_blocks: bool) -> list[Caveat]:
    """by_blocks: whether the split is of our making, and goes by blocks of time."""
    recordings = by_recording(clips)
    parted = [rows for rows in recordings if len({clips[row].split for row in rows}) > 1]
    return [
        *overlapping_spans_in_two_splits(clips, parted),
        *(split_by_time(len(recordings)) if by_blocks else recordings_in_two_splits(clips, parted)),
    ]


@check("caution")
def split_by_time(recordings: int) -> Iterator[str]:
    """Recordings are too few, so blocks of time were split."""
    yield (
        f"The spans come from {counted(recordings, 'recording')}, too few to hold out whole ones "
        "and keep every class, so they are split by blocks of time. The score is for more of the "
        "same recordings, and can be lower on new ones. Add recordings to measure that."
    )


@check("caution")
def recordings_in_two_splits(clips: Clips, parted: Sequence[Rows]) -> Iterator[str]:
    """A recording has spans in several splits."""
    if parted:
        names = examples(Path(clips[rows[0]].path).name for rows in parted)
        yield (
            f"Spans of {counted(len(parted), 'recording')} are in more than one split, which can "
            f"inflate scores: {names}. To measure the score on new recordings, give each recording "
            "one split."
        )


@check("grave")
def overlapping_spans_in_two_splits(clips: Clips, parted: Sequence[Rows]) -> Iterator[str]:
    """Spans in different splits overlap."""
    found = []
    for rows in parted:
        latest: dict[str, Clip] = {}  # the span of each split that reaches furthest so far
        for clip in (clips[row] for row in rows):
            for other in latest.values():
                shared = min(end_of(other), clip.start + clip.seconds) - clip.start
                if other.split != clip.split and shared > TOUCHING * clip.seconds:
                    found.append(f"{other.clip_id} and {clip.clip_id}")
            latest[clip.split] = max(latest.get(clip.split, clip), clip, key=end_of)
    if found:
        yield (
            f"At least {counted(len(found), 'pair')} of spans overlap across splits, so test holds "
            f"audio that was trained on: {examples(found)}. Leave out the spans at the borders, or "
            "give overlapping spans one split."
        )

"""Where labelling a part of a corpus has left its test score unfair."""

from collections.abc import Iterator, Sequence

from atlas.checks import check, counted
from atlas.errors import examples


@check("grave")
def picked_clips_scored(clips: int) -> Iterator[str]:
    """The score rests on clips that were not picked at random."""
    if clips:
        yield (
            f"The score is biased: it rests on {counted(clips, 'clip')} that suggest picked to "
            "learn from, and not at random. Keep the split column as suggest wrote it, and use "
            "'protocol: holdout'."
        )


@check("caution")
def random_clips_skipped(clips: int) -> Iterator[str]:
    """Clips that were drawn for test were skipped in labelling."""
    if clips:
        yield (
            f"Of the clips that were drawn for test, {clips:,} got skipped. If those are the hard "
            "ones, the score is too high. Label them in the table, if need be as a class of their "
            "own."
        )


@check("grave")
def classes_only_held_out(classes: Sequence[str]) -> Iterator[str]:
    """The score leaves out a class that train lacks.

    classes: of each such clip.
    """
    if classes:
        yield (
            f"No train clip has the class {examples(map(repr, sorted(set(classes))))} yet, so the "
            f"score leaves out {counted(len(classes), 'held-out clip')} that the probe would get "
            "wrong. Label more clips, until train has every class."
        )

"""New audio of a length or a kind that a head has not seen."""

from collections.abc import Iterator, Sequence

import numpy as np

from atlas.checks import check, counted
from atlas.errors import examples

TAILS = 2  # percent of the train clips at each end, so that one odd clip widens nothing
SLACK = 1.5  # times longer or shorter


def usual_lengths(seconds: Sequence[float]) -> list[float]:
    """Return the shortest and the longest that a head was fitted on, but for rare ones."""
    return np.percentile(seconds, [TAILS, 100 - TAILS], method="nearest").tolist()


def lengths_in_words(low: float, high: float) -> str:
    return f"{low:.3g} s" if f"{low:.3g}" == f"{high:.3g}" else f"{low:.3g} to {high:.3g} s"


@check("grave")
def unseen_lengths(
    clips: Sequence[tuple[str, float]], fitted: Sequence[float], any_shorter: bool = False
) -> Iterator[str]:
    """New clips are much longer or shorter than train's.

    clips: each one's name and seconds. any_shorter: whether no clip can be too short.
    """
    low, high = fitted
    usual = lengths_in_words(low, high)
    longer = [clip for clip in clips if clip[1] > high * SLACK]
    shorter = [clip for clip in clips if clip[1] < low / SLACK and not any_shorter]
    for found, side, advice in (
        (longer, "longer", f"Cut them to about {high:.3g} s, or fit"),
        (shorter, "shorter", "Fit"),
    ):
        if found:
            named = examples(f"{name} ({seconds:.3g} s)" for name, seconds in found)
            yield (
                f"The model was fitted on clips of {usual}, and {len(found):,} of "
                f"{counted(len(clips), 'new clip')} {'is' if len(found) == 1 else 'are'} much "
                f"{side}: {named}. A vector depends on its clip's length, so their answers can be "
                f"wrong, however sure they look. {advice} on clips of their length."
            )


@check("caution")
def unfamiliar_clips(marked: Sequence[str], count: int) -> Iterator[str]:
    """New clips have vectors that are unlike any in train."""
    if marked:
        yield (
            f"{len(marked):,} of {counted(count, 'clip')} {'is' if len(marked) == 1 else 'are'} "
            f"unlike anything in train, and marked as unfamiliar: {examples(marked)}. About 1 in "
            "100 from train's own source is marked. Their answers can be wrong, however sure they "
            "look. If they are of your classes, label some and fit again."
        )

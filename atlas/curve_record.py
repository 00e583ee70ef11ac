"""The part of a record that says whether more labels would help."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field

from atlas.analyses.protocols import Outcome
from atlas.results import Interval, Model

WORTH_HAVING = 0.02  # of a score, which is at most 1


class CurvePoint(Model):
    labels: int = Field(description="The number of train labels that the probe was fitted on.")
    score: float = Field(description="Its test score, as a mean over random draws of the labels.")
    interval: Interval = Field(description="The mean of the draws' 95% intervals.")


class LabelCurve(Model):
    points: list[CurvePoint] = Field(description="From the fewest labels to all of them.")
    gain: float = Field(description="The last point's score less that of the one before.")
    gain_interval: Interval = Field(description="The paired 95% interval of that gain.")
    text: str = Field(description="Whether more labels would help, in words.")

    @classmethod
    def of(cls, outcomes: Mapping[int, Outcome], metric: str) -> Self:
        """outcomes: by the number of labels, each against the last. metric: its title."""
        (fewer, before), (count, last) = list(outcomes.items())[-2:]
        low, high = -before.gain_high, -before.gain_low
        if count > 3 * fewer:
            verdict = "The curve is not measured between them, so it may have levelled off."
        elif min(high, 1 - last.score_low) < WORTH_HAVING:
            verdict = "More labels would probably help little."
        elif low > 0 and 1 - last.score > WORTH_HAVING:
            verdict = "More labels would probably help."
        else:
            verdict = "The test clips are too few to tell whether more labels would help."
        return cls(
            points=[
                CurvePoint(labels=n, score=one.score, interval=[one.score_low, one.score_high])
                for n, one in outcomes.items()
            ],
            gain=-before.gain,
            gain_interval=[low, high],
            text=f"From {fewer:,} to {count:,} train labels, {metric} went from "
            f"{before.score:z.2f} to {last.score:z.2f} (gain {-before.gain:z.2f}, interval "
            f"{low:z.2f} to {high:z.2f}). {verdict}",
        )

"""The decision record: which layer to read, what that gains, and how sure it is.

A task may extend the record with keys of its own.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from pydantic import Field

from atlas.analyses.readout import Readout, Statistic
from atlas.audit_record import Audit
from atlas.curve_record import LabelCurve
from atlas.encoders.agreement import Agreement
from atlas.results import (
    GEOMETRY,
    INTERVAL,
    Interval,
    Model,
    ProbeSettings,
    Result,
    StoredCheckpoint,
    Warned,
)

ENOUGH_TO_COMPARE = 10  # validation clips
WITHOUT_LABELS = ("prior", "geometry", "concentration", "third", "middle", "final")  # selectors
BY_DEPTH = ("prior", "third", "middle", "final")  # those that do not look at the audio either


class ClipCounts(Model):
    used: int = Field(description="How many were used.")
    skipped: int = Field(description="How many could not be read.")


class Sample(Model):
    """The part of a corpus that a run with `max_clips` read."""

    size: int = Field(description="How many were drawn.")
    of: int = Field(description="How many the whole corpus lists.")
    counts: str = Field(description="What those two count, which is clips or recordings.")
    labelled_left_out: int = Field(description="How many of the others have a label or transcript.")
    layer_could_change: bool | None = Field(
        default=None,
        description="Whether the choice leaves room for another layer, or null if it cannot tell.",
    )
    most_to_gain: float | None = Field(
        default=None,
        description="The most that any other layer may lead by, within its validation interval.",
    )

    @property
    def words(self) -> str:
        return f"a sample of {self.size:,} of {self.of:,} {self.counts}"


class SplitCounts(Model):
    clips: int = Field(description="How many it has.")
    labelled: int = Field(description="How many have a label.")


class Fold(Model):
    fold: str = Field(description="The fold that was tested.")
    selected_layer: int = Field(description="The layer that the other folds chose.")
    score: float = Field(description="That layer's score.")
    final_score: float = Field(description="The final layer's score.")


class Confound(Model):
    """What one plain fact about the clips scores on test, or all of them `together`."""

    name: str = Field(description="It is length, level, sample rate, codec or together.")
    score: float = Field(description="Its test score.")
    interval: Interval = Field(description="The score's 95% interval.")
    chance: float = Field(description="The score by chance.")


class Finding(Model):
    """A conclusion of an audit. Its text has the figure, the control and what to do."""

    name: str = Field(description="The kind of finding.")
    text: str = Field(description="The figure, its control and what to do.")
    across: bool = Field(default=False, description="Whether it compares encoders.")


class Layer(Model):
    layer: int = Field(description="The layer's number.")
    participation_ratio: float = Field(description=GEOMETRY)
    isotropy: float = Field(description=GEOMETRY)
    concentration: float = Field(description=GEOMETRY)
    geometry_score: float = Field(description=GEOMETRY)
    evidence: float | None = Field(
        description="How likely train's labels are under a linear model."
    )
    validation_score: float | None = Field(description="The score that compares layers.")
    validation_interval: Interval | None = Field(description=INTERVAL)
    test_score: float | None = Field(description="The score on test.")
    test_interval: Interval | None = Field(description=INTERVAL)

    def figures(self) -> dict[str, str]:
        """Return the cells of the terminal's table that have a value, by heading."""
        ends = "{0[0]:z.2f}" + (" to " if min(self.test_interval or [0]) < 0 else "-")
        forms = {
            "validation": (self.validation_score, "{:.3f}"),
            "test": (self.test_score, "{:.3f}"),
            "95% interval": (self.test_interval, ends + "{0[1]:z.2f}"),
            "participation": (self.participation_ratio, "{:.1f}"),
            "isotropy": (self.isotropy, "{:.3f}"),
            "geometry": (self.geometry_score, "{:.2f}"),
        }
        return {name: form.format(x) for name, (x, form) in forms.items() if x is not None}


class Tuned(Model):
    """The head that `tune` chose. Under protocol 'folds', each fold chose its own for `score`."""

    text: str = Field(description="What was chosen and what it gains, in words.")
    score: float | None = Field(description="The tuned head's score on test.")
    score_interval: Interval | None = Field(description="The 95% interval of that score.")
    gain: float | None = Field(description="Its paired gain on test over the plain probe.")
    gain_interval: Interval | None = Field(description="The 95% interval of that gain.")
    plain: bool = Field(description="Whether validation gave no reason to leave the plain probe.")
    layers: list[int] = Field(description="The layers that it joins, among them the selected one.")
    statistics: list[Statistic] = Field(description="What it reads of each layer over time.")
    c: float | None = Field(description="Its C, or null where the fit chooses its own penalty.")
    validation_score: float = Field(description="Its score on the clips that chose it.")
    plain_validation_score: float = Field(description="The plain probe's score on those clips.")

    @property
    def readout(self) -> Readout:
        return Readout(tuple(self.layers), tuple(self.statistics))


class RecordSettings(ProbeSettings):
    method: str = Field(description="The selector that was asked for.")


class Record(Result, Warned):
    """Which layer of one encoder to read for one dataset."""

    summary: str = Field(description="The answer in words, and then the gravest warning.")
    findings: list[Finding] = Field(
        default_factory=list, description="An audit's conclusions, with the most important first."
    )
    encoder: str = Field(description="The encoder's name.")
    dataset: str = Field(description="The dataset's name.")
    task: str = Field(description="What the layer was chosen for.")
    metric: str = Field(description="The kind of score, such as accuracy.")
    higher_is_better: bool = Field(description="It is false for an error rate.")
    selected_layer: int = Field(description="The layer to read.")
    final_layer: int = Field(description="The last layer.")
    method: str = Field(description="The selector that chose.")
    proposal: bool = Field(description="Whether the choice was made without labels.")
    proposal_basis: str | None = Field(
        default=None, description="What a proposal by prior or geometry rests on."
    )
    protocol: str = Field(description="The protocol that was used.")
    score: float | None = Field(description="The selected layer's test score.")
    score_interval: Interval | None = Field(description=INTERVAL)
    gain: float | None = Field(
        description="The selected layer's advantage over the final layer on test."
    )
    gain_interval: Interval | None = Field(description=INTERVAL)
    tuned: Tuned | None = Field(default=None, description="The richer head, if `tune` was set.")
    folds: list[Fold] | None = Field(description="Each fold's result, under the protocol folds.")
    as_good_layers: list[int] | None = Field(
        description="The other layers that are as good within the noise, on validation."
    )
    better_layers: list[int] | None = Field(
        description="The layers that are better beyond the noise, on validation."
    )
    validated_by: str | None = Field(
        description="It is validation split, cross-validation, held-out clips or null."
    )
    clips: ClipCounts = Field(description="The counts of clips.")
    sample: Sample | None = Field(
        default=None, description="It is there only if every figure is of a sample of the corpus."
    )
    splits: dict[str, SplitCounts] = Field(description="The counts of clips in each split.")
    scored_clips: int = Field(description="How many clips the score rests on.")
    baseline_score: float | None = Field(
        default=None, description="The test score of the task's baseline, where it reports one."
    )
    confounds: list[Confound] = Field(
        default_factory=list, description="What plain facts about the clips score with no encoder."
    )
    label_curve: LabelCurve | None = Field(
        default=None, description="The selected layer's test score by the number of train labels."
    )
    selectors: dict[str, int | None] = Field(description="Each selector's pick.")
    layers: Sequence[Layer] = Field(description="The figures of each layer.")
    checkpoint: StoredCheckpoint = Field(description="The weights that ran.")
    settings: RecordSettings = Field(
        description="The settings that applied, with any whisper_window."
    )
    agreement: Agreement | None = Field(
        default=None, description="The comparison of the encoder with plain transformers."
    )
    audit: Audit | None = Field(description="An audit's figures, or null before one.")

    BASELINE: ClassVar[str] = "trivial baseline"  # what plots call `baseline_score`

    @property
    def encoder_name(self) -> str:
        """Return the encoder's name, with the options that make it another function of audio."""
        label = self.settings.options.label
        return f"{self.encoder} ({label})" if label else self.encoder

    @property
    def confound_line(self) -> str:
        scores = ", ".join(
            f"{one.name} {one.score:z.2f} ({one.interval[0]:z.2f} to {one.interval[1]:z.2f})"
            for one in self.confounds
        )
        return (
            scores and f"Test scores from plain facts about the clips, with no encoder: {scores}."
        )

    @property
    def selected(self) -> Layer:
        return self.layers[self.selected_layer]

    @property
    def final(self) -> Layer:
        return self.layers[-1]


def rivals(layer: int, leads: Iterable[tuple[int, Interval]]) -> tuple[list[int], list[int]]:
    """Return the layers as good as `layer` within the noise, and those better beyond it.

    leads: each layer's number, and the interval of how much better `layer` is than it.
    """
    others = [(n, low, high) for n, (low, high) in leads if n != layer]
    as_good = [n for n, low, high in others if low <= 0 <= high]
    return as_good, [n for n, _, high in others if high < 0]

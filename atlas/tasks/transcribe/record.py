"""What the heads of a cell scored, and the record that says so. A lower score is a better one."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from atlas.checks.scores import few_test_groups, one_test_group
from atlas.checks.speech import (
    few_transcripts,
    head_not_trained,
    no_test_transcripts,
)
from atlas.files import Json
from atlas.record import ENOUGH_TO_COMPARE, Layer, Record, rivals
from atlas.results import INTERVAL, HeadScores, Interval, Model, Skipped, Warned


class Trained(Model):
    """What every head of a cell was trained on."""

    train_clips: int
    too_short: int
    characters: list[str]
    data: str  # a hash of the train and validation clips, with their texts


class HeadRow(Model):
    layer: int
    seed: int
    validation_cer: float | None = None
    validation_cer_low: float | None = None
    validation_cer_high: float | None = None
    validation_wer: float | None = None
    validation_wer_low: float | None = None
    validation_wer_high: float | None = None
    test_cer: float | None = None
    test_cer_low: float | None = None
    test_cer_high: float | None = None
    test_wer: float | None = None
    test_wer_low: float | None = None
    test_wer_high: float | None = None
    outcome: str
    steps: int

    def without_wer(self) -> Self:
        return self.replace(**{name: None for name in HeadRow.model_fields if "_wer" in name})


class SplitGains(Model):
    clips: int
    units: int
    resampled: str
    gains: list[list[Interval]]  # [a][b] is of head b's CER less head a's


class Proposal(Model):
    """How geometry's layer did against the final one. A reduction is relative, and of the CER."""

    layer: int = Field(description="The layer that geometry picks.")
    held: bool | None = Field(
        description="Whether it beats the final layer on validation, or null if it is that layer."
    )
    validation_reduction: float | None = Field(
        description="It is 1 less its validation CER over the final layer's."
    )
    reduction: float | None = Field(description="The same on test.")
    reduction_interval: Interval | None = Field(description=INTERVAL)


class RecognitionResult(HeadScores, Trained, Warned):
    head_layers: list[int]
    folders: list[str]  # of those layers, under heads/ and metrics/
    proposal: Proposal
    asr: list[HeadRow]  # the first seed's come first
    splits: dict[str, SplitGains]

    def head(self, layer: int) -> HeadRow | None:
        return next((row for row in self.asr if row.layer == layer), None)

    def folder(self, layer: int) -> str:
        return self.folders[self.head_layers.index(layer)]

    def gains(self, split: str, layer: int) -> list[Interval]:
        """Return the intervals of how much better a layer is than each that has a head."""
        return self.splits[split].gains[self.head_layers.index(layer)]


class SpeechLayer(Layer):
    converged: bool | None = Field(default=None, description="Whether its head converged.")
    validation_wer: float | None = Field(
        default=None, description="The word error rate on validation."
    )
    validation_wer_interval: Interval | None = Field(default=None, description=INTERVAL)
    test_wer: float | None = Field(default=None, description="The word error rate on test.")
    test_wer_interval: Interval | None = Field(default=None, description=INTERVAL)

    def figures(self) -> dict[str, str]:
        cells = super().figures()
        if self.test_wer is None:
            return cells
        scores = {name: cells[name] for name in ("validation", "test", "95% interval")}
        return scores | {"test WER": f"{self.test_wer:.3f}", "geometry": cells["geometry"]}


class SpeechRecord(Record):
    """The record of a corpus of speech. Only the layers that got a head have scores."""

    layers: Sequence[SpeechLayer] = Field(description="The figures of each layer.")
    geometry_proposal: Proposal | None = Field(
        description="How geometry's layer did against the final one."
    )


def with_recognition(plain: Record, scores: HeadScores | Skipped | None) -> SpeechRecord:
    """plain: the record as it is without labels."""
    found = scores if isinstance(scores, RecognitionResult) else None
    layers = [_scored(row, found.head(row.layer) if found else None) for row in plain.layers]
    record = SpeechRecord.model_validate(dict(plain, layers=layers, geometry_proposal=None))
    if not found:
        return record.warned(*head_not_trained([scores.skipped])) if scores else record
    layer, test = record.selected_layer, found.splits.get("test")
    warnings = [*few_transcripts(found.splits), *no_test_transcripts(test)]
    if test:
        warnings += one_test_group(test.clips, test.units) + few_test_groups(test.clips, test.units)
    record = record.warned(*found.caveats, *warnings).replace(
        geometry_proposal=found.proposal,
        validated_by="validation split",
        scored_clips=test.clips if test else 0,
        settings=record.settings.replace(**found.settings.as_dict()),
    )
    if layer not in found.head_layers:
        return record
    own, final = layers[layer], layers[-1]
    if own.test_score is not None and final.test_score is not None:
        record = record.replace(
            score=own.test_score,
            score_interval=own.test_interval,
            gain=final.test_score - own.test_score,
            gain_interval=found.gains("test", layer)[-1],
        )
    if found.splits["validation"].clips < ENOUGH_TO_COMPARE:
        return record
    gains = zip(found.head_layers, found.gains("validation", layer), strict=True)
    as_good, better = rivals(layer, gains)
    return record.replace(as_good_layers=as_good, better_layers=better)


def _scored(layer: Layer, head: HeadRow | None) -> SpeechLayer:
    rates = dict(head) if head else dict.fromkeys(HeadRow.model_fields)
    scores: Json = {"converged": head and head.outcome == "converged"}
    for split in ("validation", "test"):
        for rate, name, ends in (("cer", "score", "interval"), ("wer", "wer", "wer_interval")):
            value, low, high = (rates[f"{split}_{rate}{end}"] for end in ("", "_low", "_high"))
            scores |= {f"{split}_{name}": value}
            scores |= {f"{split}_{ends}": None if low is None else [low, high]}
    return SpeechLayer(**dict(layer) | scores)

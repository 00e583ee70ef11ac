"""A cell in a few words, for the first page and the top of its own."""

from collections.abc import Iterator

from atlas.checks import counted
from atlas.checks.scores import FEW_HELD_OUT
from atlas.record import Record
from atlas.report.charts.choice import headless
from atlas.report.rows import figure, operations, seconds, with_interval
from atlas.report.study import CellResults
from atlas.sentence import VALIDATION


def doubts(record: Record) -> Iterator[str]:
    """Name each reason to hold back. The record's summary and warnings have the sentences."""
    if record.sample:
        yield record.sample.words
    if record.proposal:
        yield "proposal"
    if record.protocol == "paper":
        yield "chosen on test"
    if record.gain_interval and (record.selected_layer != record.final_layer or record.folds):
        low, high = record.gain_interval
        if low <= 0:
            yield "the final layer is better" if high < 0 else "no gain shown over the final layer"
    if record.audit and (ends := record.audit.baseline_gain_interval) and ends[0] <= 0:
        yield "descriptors are better" if ends[1] < 0 else "no gain shown over descriptors"
    if record.better_layers:
        yield "another layer validates better"
    if 0 < record.scored_clips < FEW_HELD_OUT:
        yield "few test clips"
    if record.warnings:
        yield counted(len(record.warnings), "warning")


def basis(record: Record) -> str:
    """Say where the scores come from."""
    folds = (
        f"Test scores are means over {len(record.folds)} folds, each of which chose its own layer."
        if record.folds
        else ""
    )
    said = VALIDATION.get(record.validated_by or ""), folds, headless(record)
    return " ".join(filter(None, said))


def controls(record: Record) -> Iterator[tuple[str, str]]:
    """Yield what an audit held the selected layer against."""
    if not (audit := record.audit):
        return
    if audit.baseline_score is not None:
        yield "classical descriptors", figure(audit.baseline_score)
    if (worst := audit.worst_corruption) and worst.drop_interval:
        drop = with_interval(worst.drop, *worst.drop_interval)
        where = worst.sampled or " on the one test split" * bool(record.folds)
        yield f"worst corruption, {worst.name}", f"{figure(worst.score)}{where}, a drop of {drop}"


def cost_line(cell: CellResults) -> str:
    """A share is of this encoder's own total. The amounts compare across encoders."""
    layer = cell.record.selected_layer
    amounts = f"{operations(cell.operations[layer])} a clip, {seconds(cell.seconds[layer])}"
    return f"{cell.cost:.0%} of the encoder: {amounts} on {cell.device}"

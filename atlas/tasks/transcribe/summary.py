"""A record of speech in plain words."""

from collections.abc import Iterator

from atlas import sentence
from atlas.tasks.transcribe.record import Proposal, SpeechRecord


def summary(record: SpeechRecord) -> str:
    if not (proposal := record.geometry_proposal):
        return (
            f"Proposal: read {sentence.chosen(record)}. No head was trained, so this is a "
            f"proposal, made by '{record.method}', and it can be worse than the final layer. "
            f"{sentence.basis(record)}Some transcribed clips would check it."
        )
    return " ".join([*sentence.choice(record, "CER"), _verdict(proposal), *_heads(record)])


def _verdict(proposal: Proposal) -> str:
    if proposal.held is None:
        return "Geometry proposed the final layer."
    verdict = "held" if proposal.held else "did not hold"
    text = f"Geometry's proposal, layer {proposal.layer}, {verdict} on validation"
    if (reduction := proposal.reduction) is None:
        return f"{text}."
    side = "below" if reduction >= 0 else "above"
    return f"{text}; on test its CER is {abs(reduction):.0%} {side} the final layer's."


def _heads(record: SpeechRecord) -> Iterator[str]:
    layer = record.selected_layer
    if record.selected.validation_score is None:
        yield f"Layer {layer} has no head, and so no score. --set layers=[{layer}] trains one."
    elif record.as_good_layers is None:
        yield "There are too few transcripts to tell whether other layers are as good."
    else:
        yield sentence.rivals(record, "other layer with a head")
    if stalled := [row.layer for row in record.layers if row.converged is False]:
        yield (
            f"Training did not converge at layer {sentence.ranges(stalled)}, so these comparisons "
            "may mislead."
        )

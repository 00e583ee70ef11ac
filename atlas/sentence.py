"""A record in plain words. Each task puts its summary together from these sentences."""

from collections.abc import Iterator
from itertools import groupby

from atlas.checks.scores import FEW_HELD_OUT
from atlas.record import Record

SCARCE_CLASS = "a class has too few labels or groups"
VALIDATION = {
    "cross-validation": "Validation scores come from cross-validation inside train.",
    "validation split": "Validation scores come from the validation split.",
    "held-out clips": "Validation and test scores both come from all the held-out clips.",
}


def validation_name(record: Record) -> str:
    return "cross-validation" if record.validated_by == "cross-validation" else "validation"


def title(record: Record) -> str:
    phrase = record.settings.options.phrase
    encoder = f"{record.encoder} ({phrase})" if phrase else record.encoder
    return f"{encoder} on {record.dataset}"


def chosen(record: Record) -> str:
    return f"layer {record.selected_layer} of {record.final_layer}"


def without_labels(record: Record, few: str = "A few labels per class") -> str:
    return (
        f"Proposal: read {chosen(record)}. Without labels this is a proposal, made by "
        f"'{record.method}', which cannot know your task. {basis(record)}{few} would settle it."
    )


def basis(record: Record) -> str:
    return f"It rests on {record.proposal_basis}. " if record.proposal_basis else ""


def choice(
    record: Record, metric: str, scarce: str = SCARCE_CLASS, tested: str = "clips"
) -> Iterator[str]:
    """Say which layer to read and what it scored. metric: its title."""
    lead = f"Proposal by '{record.method}': read" if record.proposal else "Read"
    yield f"{lead} {chosen(record)}{_outcome(record, metric)}."
    if record.protocol == "paper":
        yield "By protocol 'paper', these clips also chose it, which flatters it."
    if (record.settings.method, record.method) == ("auto", "evidence"):
        yield f"It was chosen by evidence, since {scarce} to rely on cross-validation."
    elif record.settings.method == "auto" and record.proposal:
        yield f"{basis(record)}Labels choose better only from two per class on."
    if 0 < record.scored_clips < FEW_HELD_OUT:
        yield f"With so few test {tested}, these figures are rough."
    if record.gain_interval and (record.selected_layer != record.final_layer or record.folds):
        low, high = record.gain_interval
        if high < 0:
            yield "On test, the final layer is better beyond the noise."
        elif low <= 0:
            yield f"The test {tested} do not show that it beats the final layer."


def _outcome(record: Record, metric: str) -> str:
    if not (record.gain_interval and record.score_interval):
        return ""
    score = plain = f"{metric} {record.score:z.2f}"
    if record.folds:
        picks = ", ".join(str(fold.selected_layer) for fold in record.folds)
        score = f"chosen anew in each of {len(record.folds)} folds ({picks}), "
        score += f"mean {plain.removeprefix('mean ')}"
    elif record.selected_layer == record.final_layer:
        low, high = record.score_interval
        return f", the final layer: {score} (interval {low:z.2f} to {high:z.2f})"
    low, high = record.gain_interval
    return (
        f": {score} against {record.final.test_score:z.2f} at the final layer "
        f"(gain {record.gain:z.2f}, interval {low:z.2f} to {high:z.2f})"
    )


def rivals(record: Record, others: str = "other layer") -> str:
    if record.as_good_layers is None:
        return "There are too few labels or groups to tell whether other layers are as good."
    kinds = {
        "better beyond the noise": record.better_layers,
        "as good within the noise": record.as_good_layers,
    }
    claims = [f"{_layers_are(layers)} {claim}" for claim, layers in kinds.items() if layers]
    verdict = ", and ".join(claims) or f"every {others} is worse beyond the noise"
    return f"On {validation_name(record)}, {verdict}."


def of_sample(record: Record, summary: str) -> str:
    """Put a task's summary between what it is of, and whether more clips could change it."""
    if not (sample := record.sample):
        return summary
    more = f"More {sample.counts}"
    if sample.layer_could_change is None:
        verdict = f"This sample cannot tell whether {more.lower()} would change the layer."
    elif record.proposal:
        verdict = f"{more} would not change this proposal, which does not rest on the audio."
    elif not sample.layer_could_change:
        verdict = f"{more} are unlikely to change the layer."
    else:
        gain = f", for a gain of up to {sample.most_to_gain:.2g}" if sample.most_to_gain else ""
        verdict = f"{more} could change the layer{gain}."
        if not sample.labelled_left_out:
            verdict = f"The rest are unlabelled, but more labels could change the layer{gain}."
    return f"This is from {sample.words}. {summary} {verdict}"


def _layers_are(layers: list[int]) -> str:
    return f"layer {layers[0]} is" if len(layers) == 1 else f"layers {ranges(layers)} are"


def ranges(numbers: list[int]) -> str:
    """Write [1, 2, 3, 5, 6] as '1 to 3, 5 and 6'."""
    parts = []
    for _, pairs in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))

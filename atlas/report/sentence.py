"""A record in plain words."""

from collections.abc import Iterator
from itertools import groupby

from atlas.files import Json
from atlas.record import FEW_HELD_OUT

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "cer": "CER"}


def title(record: Json) -> str:
    window = record["settings"]["whisper_window"]
    encoder = f"{record['encoder']} ({window} window)" if window else record["encoder"]
    return f"{encoder} on {record['dataset']}"


def summary(record: Json) -> str:
    layer, final = record["selected_layer"], record["final_layer"]
    chosen = f"layer {layer} of {final}"
    speech = record["metric"] == "cer"
    if speech and not record["validated_by"]:
        return (
            f"Proposal: read {chosen}. No head was trained, so this is a proposal, made by "
            f"'{record['method']}', and it can be worse than the final layer. Some transcribed "
            "clips would check it."
        )
    if not record["splits"]["train"]["labelled"]:
        return (
            f"Proposal: read {chosen}. Without labels this is a proposal, made by "
            f"'{record['method']}', which cannot know your task. {_third(record)}A few labels per "
            "class would settle it."
        )
    lead = f"Proposal by '{record['method']}': read" if record["proposal"] else "Read"
    sentences = [f"{lead} {chosen}{_outcome(record)}."]
    if record["protocol"] == "paper":
        sentences.append("By protocol 'paper', these clips also chose it, which flatters it.")
    if (record["settings"]["method"], record["method"]) == ("auto", "evidence"):
        sentences.append(
            "It was chosen by evidence, since a class has too few labels or groups to "
            "rely on cross-validation."
        )
    if 0 < record["scored_clips"] < FEW_HELD_OUT:
        sentences.append("With so few test clips, these figures are rough.")
    if record["gain_interval"] and (layer != final or record["folds"]):
        low, high = record["gain_interval"]
        if high < 0:
            sentences.append("On test, the final layer is better beyond the noise.")
        elif low <= 0:
            sentences.append("The test clips do not show that it beats the final layer.")
    if speech:
        return " ".join([*sentences, _proposal(record), *_heads(record)])
    rivals = _rivals(record["as_good_layers"], record["better_layers"], "other layer")
    return " ".join([*sentences, rivals])


def _third(record: Json) -> str:
    """Name the layer that beat geometry in docs/selectors.md, for encoders like that study's.

    With Whisper's padded window it did not.
    """
    layer = record["selectors"].get("third")
    studied = (
        record["settings"]["whisper_window"] == "trimmed"
        or record["checkpoint"].get("source") == "facebook/wav2vec2-base-960h"
    )
    if not studied or record["method"] != "geometry" or layer in (None, record["selected_layer"]):
        return ""
    return f"On other corpora, 'third' did better on average; here that is layer {layer}. "


def _heads(record: Json) -> Iterator[str]:
    layer, rows = record["selected_layer"], record["layers"]
    if rows[layer]["validation_score"] is None:
        yield f"Layer {layer} has no head, and so no score. --set layers=[{layer}] trains one."
    elif record["as_good_layers"] is None:
        yield "There are too few transcripts to tell whether other layers are as good."
    else:
        yield _rivals(record["as_good_layers"], record["better_layers"], "other layer with a head")
    if stalled := [row["layer"] for row in rows if row["converged"] is False]:
        yield (
            f"Training did not converge at layer {ranges(stalled)}, so these comparisons may "
            "mislead."
        )


def _proposal(record: Json) -> str:
    found = record["geometry_proposal"]
    if found["held"] is None:
        return "Geometry proposed the final layer."
    verdict = "held" if found["held"] else "did not hold"
    text = f"Geometry's proposal, layer {found['layer']}, {verdict}"
    if (reduction := found["reduction"]) is None:
        return f"{text} on validation."
    side = "below" if reduction >= 0 else "above"
    return (
        f"{text} on validation; on test its CER is {abs(reduction):.0%} {side} the final layer's."
    )


def _outcome(record: Json) -> str:
    if record["gain"] is None:
        return ""
    layer, scores = record["selected_layer"], record["layers"]
    score = f"{METRIC_NAMES[record['metric']]} {record['score']:.2f}"
    if folds := record["folds"]:
        picks = ", ".join(str(fold["selected_layer"]) for fold in folds)
        score = f"chosen anew in each of {len(folds)} folds ({picks}), mean {score}"
    elif layer == record["final_layer"]:
        low, high = record["score_interval"]
        return f", the final layer: {score} (interval {low:.2f} to {high:.2f})"
    low, high = record["gain_interval"]
    return (
        f": {score} against {scores[-1]['test_score']:.2f} at the final layer "
        f"(gain {record['gain']:z.2f}, interval {low:z.2f} to {high:z.2f})"
    )


def _rivals(as_good: list[int] | None, better: list[int] | None, others: str) -> str:
    if as_good is None:
        return "There are too few labels or groups to tell whether other layers are as good."
    kinds = [(better, "better beyond the noise"), (as_good, "as good within the noise")]
    claims = [f"{_subject(layers)} {claim}" for layers, claim in kinds if layers]
    verdict = ", and ".join(claims) or f"every {others} is worse beyond the noise"
    return f"On validation, {verdict}."


def _subject(layers: list[int]) -> str:
    return f"layer {layers[0]} is" if len(layers) == 1 else f"layers {ranges(layers)} are"


def ranges(numbers: list[int]) -> str:
    """Write [1, 2, 3, 5, 6] as '1 to 3, 5 and 6'."""
    parts = []
    for _, pairs in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))

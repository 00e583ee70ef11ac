"""The decision record: which layer to read, what that gains, and how sure it is."""

from collections.abc import Iterable, Sequence

from atlas.errors import examples
from atlas.files import Json

FEW_HELD_OUT = 30  # clips
FEW_GROUPS = 20
ENOUGH_TO_COMPARE = 10  # validation clips
WITHOUT_LABELS = ("geometry", "concentration", "third", "middle", "final")


def build_record(
    encoder: str, dataset: str, corpus: Json, geometry: Json, probes: Json, selection: Json
) -> Json:
    layer, final = selection["selected_layer"], selection["picks"]["final"]
    validation, test, outcome = probes["validation"], probes["test"], selection["outcome"]
    layers = [
        {
            "layer": n,
            "participation_ratio": geometry["participation_ratio"][n],
            "isotropy": geometry["isotropy"][n],
            "concentration": geometry["concentration"][n],
            "geometry_score": geometry["geometry_score"][n],
            "evidence": selection["evidence"] and selection["evidence"][n],
            "validation_score": validation and validation["scores"][n],
            "validation_interval": validation and validation["intervals"][n],
            "test_score": test and test["scores"][n],
            "test_interval": test and test["intervals"][n],
        }
        for n in range(final + 1)
    ]
    # These lists invite a choice, so they come from validation too.
    as_good, better = _rivals(validation, layer)
    settings = [part["settings"] for part in (corpus, geometry, probes, selection)]
    return {
        "encoder": encoder,
        "dataset": dataset,
        "task": "transcribe" if probes["metric"] == "cer" else "classify",
        "metric": probes["metric"],
        "higher_is_better": True,
        "selected_layer": layer,
        "final_layer": final,
        "method": selection["method"],
        "proposal": selection["method"] in WITHOUT_LABELS,
        "protocol": probes["settings"]["protocol"],
        "score": outcome and outcome["score"],
        "score_interval": outcome and [outcome["score_low"], outcome["score_high"]],
        "gain": outcome and outcome["gain"],
        "gain_interval": outcome and [outcome["gain_low"], outcome["gain_high"]],
        "folds": _folds(probes, selection),
        "as_good_layers": as_good,
        "better_layers": better,
        "validated_by": probes["validated_by"],
        "clips": corpus["clips"],
        "splits": corpus["splits"],
        "scored_clips": test["clips"] if test else 0,
        "warnings": probes["warnings"] + corpus["warnings"] + _doubts(corpus, probes, selection),
        "selectors": selection["picks"],
        "layers": layers,
        "checkpoint": selection["checkpoint"],
        "settings": {key: value for part in settings for key, value in part.items()},
    }


def _folds(probes: Json, selection: Json) -> list[Json] | None:
    if probes["settings"]["protocol"] != "folds":
        return None
    return [
        {
            "fold": scored["fold"],
            "selected_layer": chosen["selected_layer"],
            "score": scored["test"][chosen["selected_layer"]],
            "final_score": scored["test"][-1],
        }
        for scored, chosen in zip(probes["rounds"], selection["rounds"], strict=True)
    ]


def _rivals(validation: Json | None, layer: int) -> tuple[list[int] | None, list[int] | None]:
    if not validation or validation["clips"] < ENOUGH_TO_COMPARE:
        return None, None
    return rivals(layer, enumerate(validation["differences"][layer]))


def rivals(layer: int, leads: Iterable[tuple[int, Sequence[float]]]) -> tuple[list[int], list[int]]:
    """Return the layers as good as `layer` within the noise, and those better beyond it.

    leads: each layer's number, and the interval of how much better `layer` is than it.
    """
    others = [(n, low, high) for n, (low, high) in leads if n != layer]
    as_good = [n for n, low, high in others if low <= 0 <= high]
    return as_good, [n for n, _, high in others if high < 0]


def _doubts(corpus: Json, probes: Json, selection: Json) -> list[str]:
    if not corpus["classes"]:
        return []
    validation, test = probes["validation"], probes["test"]
    doubts = _test_doubts(test, selection["selected_layer"])
    constant, outcome = probes.get("constant_score"), selection["outcome"]  # the key is optional
    if outcome and constant is not None and outcome["score_low"] <= constant:
        doubts.append(
            f"Always answering train's commonest class scores {constant:.2f} on test, and the "
            "chosen layer is not clearly better. It may hold nothing of these labels."
        )
    if (
        test
        and probes["settings"]["protocol"] == "holdout"
        and (absent := corpus["classes_not_in_test"])
    ):
        doubts.append(f"No test clip has the class {examples(map(repr, absent))}.")
    if validation and validation["clips"] < FEW_HELD_OUT:
        doubts.append(f"Layers were compared on only {validation['clips']} validation clips.")
    if corpus["splits"]["train"]["labelled"] == len(corpus["classes"]):
        doubts.append(
            "One label per class shows nothing of what clips of a class share, so the choice is "
            "little better than a guess. Label a few more clips of each class."
        )
    if probes["unconverged"]:
        stalled = examples(map(str, probes["unconverged"]))
        doubts.append(f"The probe did not converge at layer {stalled}. Try a smaller probe.c.")
    return doubts


def _test_doubts(test: Json | None, layer: int) -> list[str]:
    """Return the reasons to trust the test figures less than their intervals say."""
    if not test:
        return ["No labelled clip is in the test split, so there is no test score or gain."]
    doubts = []
    clips, units = test["clips"], test["units"]
    if clips < FEW_HELD_OUT:
        doubts.append(
            f"The test split has too few labelled clips ({clips}). Its scores are rough, and "
            "their intervals are too narrow."
        )
    elif test["intervals"][layer][0] == 1:
        doubts.append(
            f"Layer {layer} gets every test clip right, so a bootstrap shows no spread. Its score "
            "on new clips can still be lower."
        )
    if test["resampled"] == "clips" and units < clips:
        doubts.append(
            f"The test clips come from too few groups to resample ({units}). The intervals "
            "are over clips, and say nothing of other groups."
        )
    elif test["resampled"] == "groups" and units < FEW_GROUPS:
        doubts.append(f"The test intervals rest on only {units} groups, and are somewhat narrow.")
    return doubts

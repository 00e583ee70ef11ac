"""The decision record: which layer to read, what that gains, and how sure it is."""

from atlas.analyses.scores import ENOUGH_UNITS
from atlas.errors import examples
from atlas.files import Json

FEW_HELD_OUT = 30  # clips
WITHOUT_LABELS = ("geometry", "concentration", "middle", "final")


def build_record(
    encoder: str, dataset: str, corpus: Json, geometry: Json, probes: Json, selection: Json
) -> Json:
    layer, final = selection["selected_layer"], selection["picks"]["final"]
    validation, test = probes["validation"], probes["test"]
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
    # This list invites a choice, so it comes from validation too.
    as_good = validation and [
        n for n, (low, _) in enumerate(validation["differences"][layer]) if n != layer and low <= 0
    ]
    settings = [part["settings"] for part in (corpus, geometry, probes, selection)]
    return {
        "encoder": encoder,
        "dataset": dataset,
        "metric": probes["metric"],
        "higher_is_better": True,
        "selected_layer": layer,
        "final_layer": final,
        "method": selection["method"],
        "proposal": selection["method"] in WITHOUT_LABELS,
        "gain": test and test["scores"][layer] - test["scores"][final],
        "gain_interval": test and test["differences"][layer][final],
        "as_good_layers": as_good,
        "validated_by": probes["validated_by"],
        "clips": corpus["clips"],
        "splits": corpus["splits"],
        "warnings": corpus["warnings"] + _doubts(corpus, probes, selection),
        "selectors": selection["picks"],
        "layers": layers,
        "checkpoint": selection["checkpoint"],
        "settings": {key: value for part in settings for key, value in part.items()},
    }


def _doubts(corpus: Json, probes: Json, selection: Json) -> list[str]:
    if not corpus["classes"]:
        return []
    doubts = []
    validation, test = probes["validation"], probes["test"]
    if not test:
        doubts.append("No labelled clip is in the test split, so there is no test score or gain.")
    elif test["clips"] < FEW_HELD_OUT:
        doubts.append(
            f"The test split has only {test['clips']} labelled clips. Its scores are rough, and "
            "their intervals are too narrow."
        )
    if test and test["units"] < min(ENOUGH_UNITS, test["clips"]):
        doubts.append(
            f"The test clips come from too few groups to resample ({test['units']}). The intervals "
            "are over clips, and say nothing of other groups."
        )
    if test and (absent := corpus["classes_not_in_test"]):
        doubts.append(f"No test clip has the class {examples(map(repr, absent))}.")
    if selection["method"] == "probe" and validation["clips"] < FEW_HELD_OUT:
        doubts.append(f"The layer was chosen on only {validation['clips']} validation clips.")
    if corpus["splits"]["train"]["labelled"] == len(corpus["classes"]):
        doubts.append(
            "One label per class shows nothing of what clips of a class share, so the choice is "
            "little better than a guess. Label a few more clips of each class."
        )
    if validation:
        differences = validation["differences"][selection["selected_layer"]]
        if better := [str(n) for n, (_, high) in enumerate(differences) if high < 0]:
            doubts.append(f"On validation, layer {examples(better)} is better beyond the noise.")
    if probes["unconverged"]:
        stalled = examples(map(str, probes["unconverged"]))
        doubts.append(f"The probe did not converge at layer {stalled}. Try a smaller probe.c.")
    return doubts

"""The decision record of a corpus of speech, where a lower score is a better one."""

from atlas.files import Json
from atlas.record import ENOUGH_TO_COMPARE, FEW_GROUPS, FEW_HELD_OUT, rivals

SPLITS = ("validation", "test")


def with_recognition(record: Json, found: Json | None) -> Json:
    """record: as it is without labels. found: the cell's recognition.json, if any."""
    record = record | {"higher_is_better": False, "geometry_proposal": None}
    heads = {
        row["layer"]: row for row in reversed((found or {}).get("asr", []))
    }  # the first seed's
    record["layers"] = [row | _scores(heads.get(row["layer"], {})) for row in record["layers"]]
    if not found or found["skipped"]:
        return record | {"warnings": record["warnings"] + ([found["skipped"]] if found else [])}
    layer, layers, splits = record["selected_layer"], found["head_layers"], found["splits"]
    record |= {
        "geometry_proposal": found["proposal"],
        "validated_by": "validation split",
        "scored_clips": splits.get("test", {}).get("clips", 0),
        "warnings": record["warnings"] + found["warnings"] + _doubts(splits),
        "settings": record["settings"] | found["settings"],
    }
    if layer not in layers:
        return record
    own, final = record["layers"][layer], record["layers"][-1]
    if "test" in splits:
        record |= {"score": own["test_score"], "score_interval": own["test_interval"]}
        record["gain"] = final["test_score"] - own["test_score"]
        record["gain_interval"] = splits["test"]["gains"][layers.index(layer)][-1]
    if splits["validation"]["clips"] >= ENOUGH_TO_COMPARE:
        gains = zip(layers, splits["validation"]["gains"][layers.index(layer)], strict=True)
        record["as_good_layers"], record["better_layers"] = rivals(layer, gains)
    return record


def _scores(head: Json) -> Json:
    scores = {"converged": head["outcome"] == "converged" if head else None}
    for split in SPLITS:
        for rate, name, ends in (("cer", "score", "interval"), ("wer", "wer", "wer_interval")):
            value, low, high = (head.get(f"{split}_{rate}{end}") for end in ("", "_low", "_high"))
            scores |= {
                f"{split}_{name}": value,
                f"{split}_{ends}": None if low is None else [low, high],
            }
    return scores


def _doubts(splits: Json) -> list[str]:
    doubts = [
        f"The {split} split has only {found['clips']} transcribed clips, so its error rates are "
        "rough."
        for split, found in splits.items()
        if found["clips"] < FEW_HELD_OUT
    ]
    if not (test := splits.get("test")):
        doubts.append("No test clip has a transcript, so there is no test score or gain.")
    elif test["resampled"] == "clips" and test["units"] < test["clips"]:
        doubts.append(
            f"The test clips come from too few groups to resample ({test['units']}). The "
            "intervals are over clips, and say nothing of other speakers."
        )
    elif test["resampled"] == "groups" and test["units"] < FEW_GROUPS:
        doubts.append(f"The test intervals rest on only {test['units']} groups, and are narrow.")
    return doubts

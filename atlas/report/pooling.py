"""Which cells a mean is taken over, and the words that say so."""

from collections import Counter

from atlas.files import Json
from atlas.report.rows import Rows, Study, groups, mean, where
from atlas.report.sentence import METRIC_NAMES

MOVES = {"perturbation": ("drop", "drift", "centred_drift"), "feature_drift": ("feature_drift",)}


def how_scored(records: Rows) -> str:
    """Name each dataset's metric and protocol."""
    ways = [
        f"{dataset}: {METRIC_NAMES[own[0]['metric']]}, protocol {own[0]['protocol']}"
        for dataset, own in groups(records, "dataset")
    ]
    flattered = " Protocol paper chooses on the scored clips, which flatters a choice."
    return f"{'; '.join(ways)}." + flattered * bool(where(records, protocol="paper"))


def own_datasets(study: Study) -> str:
    """Name the datasets of means that each encoder takes over all of its own."""
    names = {
        study.names[encoder]: ", ".join(record["dataset"] for record in own)
        for encoder, own in groups(study.audited, "encoder")
    }
    if len(set(names.values())) < 2:
        return how_scored(study.audited)
    listed = "; ".join(f"{name} has {datasets}" for name, datasets in names.items())
    return f"Do not compare encoders whose datasets differ: {listed}. {how_scored(study.audited)}"


def on_shared_datasets(cells: Rows) -> Rows:
    """Keep the datasets that every encoder has. Means over others could not be compared."""
    encoders, counts = {c["encoder"] for c in cells}, Counter(c["dataset"] for c in cells)
    return [cell for cell in cells if counts[cell["dataset"]] == len(encoders)]


def common_depth(study: Study) -> tuple[Rows, Rows, str]:
    """Return the selectors' summary and the records of the depth that most cells have, if any.

    So the papers leave out CLAP, whose few layers make the best one easier to hit.
    """
    judged, summary = study.audited, study.tables["selector_summary"]
    depths = Counter(len(record["layers"]) for record in judged)
    layers = next((n for n, count in depths.items() if len(judged) / 2 < count < len(judged)), None)
    judged = [record for record in judged if layers in (None, len(record["layers"]))]
    note = f"Only the encoders with {layers} layers count. " * bool(layers)
    note += f"A class with fewer labels than the budget gives all it has. {how_scored(judged)}"
    return where(summary, layers=layers), judged, note


def over_corruptions(study: Study, record: Json) -> Json:
    """Return the selected layer's mean drop and drifts, with their chance levels."""
    return {
        column: mean(study.at_selected(table, record), column)
        for table, keys in MOVES.items()
        for key in keys
        for column in (key, f"{key}_chance")
    }

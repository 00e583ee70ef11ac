"""The charts of a cell's choice of layer, which need no audit."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.geometry import min_max
from atlas.files import Json
from atlas.report.charts import Chart, Matrix, Plot, known, series
from atlas.report.sentence import METRIC_NAMES

MOST_CLASSES = 60  # of a confusion matrix


def layer_rows(record: Json) -> list[Json]:
    """Return the record's layers, with each interval as two columns."""
    rows = [row | {"depth": row["layer"] / record["final_layer"]} for row in record["layers"]]
    for row in rows:
        for split in ("validation", "test"):
            ends = row[f"{split}_interval"] or (None, None)
            row[f"{split}_score_low"], row[f"{split}_score_high"] = ends
    return rows


def score_name(record: Json) -> str:
    lower = "" if record["higher_is_better"] else " (lower is better)"
    return METRIC_NAMES[record["metric"]] + lower


def chosen_mark(record: Json) -> dict[str, float]:
    layer = record["selected_layer"]
    return {f"{'proposed' if record['proposal'] else 'selected'}: layer {layer}": layer}


def pick_rows(record: Json) -> list[Json]:
    rows, picks = layer_rows(record), record["selectors"].items()
    return [rows[n] | {"pick": f"{name}: layer {n}"} for name, n in picks if n is not None]


def choice_charts(record: Json, costs: Sequence[float], picks: Sequence[Json]) -> Iterator[Chart]:
    rows = [row | {"cost": cost} for row, cost in zip(layer_rows(record), costs, strict=True)]
    final = known({"final layer, test": rows[-1]["test_score"]})
    descriptors = known({"classical descriptors": (record["audit"] or {}).get("baseline_score")})
    folds = " in each fold" if record["folds"] else ""
    alike = record["protocol"] == "paper" and record["metric"] != "cer"
    validation = [{key: row[key] for key in ("layer", "validation_score")} for row in rows]
    yield Plot(
        "lines",
        "Score by layer",
        "Under protocol 'paper' the same clips choose and score, which flatters the peak."
        if alike
        else "Validation may choose, and test only reports, with its 95% interval. A layer is "
        "worth reading where it beats the final one.",
        "layer",
        score_name(record),
        [
            series("test", rows, "layer", "test_score", 0),
            series("validation", validation, "layer", "validation_score", 1),
        ],
        final | descriptors,
        chosen_mark(record),
    )
    yield Plot(
        "rows",
        "Each selector's pick",
        f"The test score of the layer that each one picks{folds}. '{record['method']}' was used. "
        "To choose another from this chart would be to choose on test.",
        "selector",
        score_name(record),
        [series("test", picks, "pick", "test_score", 0)],
        final,
    )
    yield _geometry(record, rows)
    yield Plot(
        "lines",
        "Score against cost",
        "Each point is a cut, from layer 0 to the final one. Cost is its share of the whole "
        "encoder's operations.",
        "share of the operations",
        score_name(record),
        [series("test", rows, "cost", "test_score", 0)],
        final,
        dict.fromkeys(chosen_mark(record), costs[record["selected_layer"]]),
    )


def _geometry(record: Json, rows: Sequence[Json]) -> Plot:
    parts = {"participation_ratio": "participation ratio, scaled", "isotropy": "isotropy, scaled"}
    scaled = {key: min_max([row[key] for row in rows]).tolist() for key in parts}
    rows = [row | {key: scaled[key][n] for key in parts} for n, row in enumerate(rows)]
    measures = {"geometry_score": "geometry score", **parts}
    return Plot(
        "lines",
        "Geometry",
        "How widely a layer spreads the clips, without labels. Its peak is geometry's proposal, "
        "which cannot know your task.",
        "layer",
        "scaled over the layers",
        [series(name, rows, "layer", key, n + 2) for n, (key, name) in enumerate(measures.items())],
        {"final layer's score": rows[-1]["geometry_score"]},
        chosen_mark(record),
    )


def confusion_charts(
    record: Json, names: Sequence[str], truth: NDArray, selected: NDArray, final: NDArray
) -> Iterator[Matrix]:
    """truth, selected and final: the test clips' classes, and the answers of two layers."""
    errors = np.bincount(truth[truth != selected], minlength=len(names))
    kept = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])
    columns, cut = [names[n] for n in kept], len(names) > MOST_CLASSES
    places = np.full(len(names), len(kept))
    places[kept] = range(len(kept))
    which = "each fold's layer" if record["folds"] else f"layer {record['selected_layer']}"
    answers = {which: (selected, "Counts of test clips. Those off the diagonal are errors.")}
    if record["folds"] or record["selected_layer"] != record["final_layer"]:
        answers["the final layer"] = final, "The baseline: the same clips, at the last layer."
    for title, (answer, reading) in answers.items():
        counts = np.zeros((len(kept) + 1,) * 2, int)
        np.add.at(counts, (places[truth], places[answer]), 1)
        yield Matrix(
            f"Confusion at {title}",
            reading + (f" These are the {len(kept)} classes with the most errors." if cut else ""),
            "answer",
            "true class",
            [*columns, *["(others)"] * cut],
            columns,
            counts[:-1, : len(kept) + cut].tolist(),
            (0, max(1, int(np.bincount(truth, minlength=len(names))[kept].max()))),
        )

"""The charts of a cell's audited layers. They show the first seed."""

from collections import defaultdict
from collections.abc import Iterator
from math import log2

from atlas.files import Json
from atlas.report.charts import Chart, Plot, controlled, known, series
from atlas.report.charts.choice import chosen_mark, score_name
from atlas.report.rows import Rows, Tables, first_seed, groups, mean, one, where

SHORT_OUTCOMES = {"lost in reconstruction": "lost", "no clip was right": "none right"}
CURVE = [
    f"{name}{end}" for name in ("target_recall", "retained_accuracy") for end in ("", "_chance")
]
EVERY_CLASS = "(all classes)"


def dictionary_charts(record: Json, tables: Tables) -> Iterator[Chart]:
    saes = [row | {"name": f"layer {row['layer']}"} for row in first_seed(tables["sae"])]
    saes.sort(key=lambda row: row["layer"])
    yield Plot(
        "rows",
        "SAE quality",
        "Judge an SAE on held-out clips, against PCA with as many components. A high R² on train "
        "alone is memorising.",
        "layer",
        "R²",
        [
            series("SAE, held out", saes, "name", "r2_held_out", 0),
            series("PCA, held out", saes, "name", "pca_r2_held_out", 0, control=True),
            series("SAE, train", saes, "name", "r2_train", 1),
            series("PCA, train", saes, "name", "pca_r2_train", 1, control=True),
        ],
    )
    yield Plot(
        "rows",
        "What the probe keeps through the SAE",
        "The layer's own probe, on rebuilt test clips. Where the SAE loses much, its ablations "
        "say little about the layer.",
        "layer",
        score_name(record),
        [
            series("SAE", saes, "name", "score", 0),
            series("PCA", saes, "name", "pca_score", 0, control=True),
            series("the layer itself", saes, "name", "layer_score", 1),
        ],
    )
    routes = first_seed(tables["transcoders"])
    yield Plot(
        "lines",
        "Transcoder quality",
        "How well a few sparse features of a layer predict the next one. Ridge regression, which "
        "is dense, is the baseline.",
        "from layer",
        "R²",
        [
            series("held out", routes, "layer", "r2_held_out", 0),
            series("ridge, held out", routes, "layer", "ridge_r2_held_out", 0, control=True),
            series("train", routes, "layer", "r2_train", 1),
        ],
        marks=chosen_mark(record),
    )


def layer_charts(record: Json, tables: Tables, layer: int, features: Rows) -> Iterator[Chart]:
    def own(table: str) -> Rows:
        return first_seed(where(tables[table], layer=layer))

    yield entropy_chart(f"Feature entropy against rate, layer {layer}", {"features": features})
    sets = [row | {"name": set_name(row["class"] or EVERY_CLASS, row)} for row in own("msfs")]
    yield set_chart(f"Minimum sufficient feature set, layer {layer}", "class", sets)
    curve = ablation_curve(own("ablation"))
    yield Plot(
        "lines",
        f"Ablation, layer {layer}",
        "The mean over the classes, as each one's top features are removed, while it has any. A "
        "clean edit lowers the target's recall and leaves the other classes alone.",
        "features removed",
        "share of test clips right",
        [
            *controlled("target", curve[1:], "removed", "target_recall", 0, "random features"),
            *controlled("others", curve[1:], "removed", "retained_accuracy", 1, "random features"),
        ],
        known({"target, with none removed": mean(curve[:1], "target_recall")}),
        log=True,
    )
    steered, final = own("steering"), layer == record["final_layer"]
    yield Plot(
        "lines",
        f"Steering, layer {layer}",
        "Clips are pushed towards another class. Hits count only above the control, and "
        "collateral is the price."
        + (" No block follows the final layer, so hits come easily." if final else ""),
        "strength",
        "share of clips",
        [
            *controlled("hits", steered, "strength", "hit_rate", 0, "shuffled labels"),
            *controlled("collateral", steered, "strength", "collateral", 1, "shuffled labels"),
        ],
    )
    yield from _corruptions(record, layer, named(own("perturbation")), named(own("feature_drift")))


def _corruptions(record: Json, layer: int, moved: Rows, drifts: Rows) -> Iterator[Plot]:
    yield Plot(
        "rows",
        f"Score under corruption, layer {layer}",
        "The clean probe on corrupted test clips. The control is a corruption that leaves nothing "
        "of the clip.",
        "corruption",
        score_name(record),
        controlled("corrupted", moved, "name", "score", 0, "by chance"),
        known({"clean": one(moved).get("clean_score")}),
    )
    yield Plot(
        "rows",
        f"Drift under corruption, layer {layer}",
        "How far a clip's vector and its active features move. At the control, the clip is as "
        "far from itself as from any other.",
        "corruption",
        "drift",
        [
            *controlled("centred cosine", moved, "name", "centred_drift", 0, "by chance"),
            *controlled("features", drifts, "name", "feature_drift", 1, "by chance"),
        ],
    )


def named(rows: Rows) -> Rows:
    """Add each corruption's name."""
    form = "{corruption} {strength:g} {unit}"
    return [row | {"name": form.format_map(row).replace("_", " ").strip()} for row in rows]


def set_name(name: str, row: Json) -> str:
    outcome = SHORT_OUTCOMES.get(row["outcome"], row["outcome"])
    return name if row["msfs"] is not None else f"{name}: {outcome}"


def set_chart(title: str, of: str, rows: Rows) -> Plot:
    return Plot(
        "rows",
        title,
        "The fewest SAE features found whose removal causes the set drop in recall. A missing "
        "control means that random features never caused it. 'Lost' means that the SAE alone did.",
        of,
        "features",
        controlled("ranked on train", rows, "name", "msfs", 0, "swapped at random"),
        log=True,
    )


def ablation_curve(rows: Rows) -> Rows:
    """Return the means over the classes, from 0. One with no feature left keeps its last point."""
    curves = [own for name, own in groups(rows, "class") if name is not None]
    if not curves:
        return []
    longest, means = max(curve[-1]["removed"] for curve in curves), []
    for size in sorted({0, *(2**n for n in range(longest.bit_length())), longest}):
        points = [one(curve, removed=size) or curve[-1] for curve in curves]
        means.append({"removed": size} | {key: mean(points, key) for key in CURVE})
    return means


def entropy_chart(title: str, features: dict[str, Rows], looks: Json | None = None) -> Plot:
    """features: by the name of their series."""
    drawn = []
    for name, rows in features.items():
        rows, look = [row for row in rows if row["entropy"] is not None], (looks or {}).get(name, 0)
        octaves = defaultdict(list)
        for row in rows:
            octaves[int(log2(row["support"]))].append(row)
        means = [
            {key: mean(own, key) for key in ("rate", "entropy_chance")}
            for _, own in sorted(octaves.items())
        ]
        shuffled = f"{name}, mean with shuffled labels", means, "rate", "entropy_chance"
        drawn += [series(name, rows, "rate", "entropy", look)]
        drawn += [series(*shuffled, look if looks else 1, control=True)]
    return Plot(
        "points",
        title,
        "Each point is a feature. One that is far below the control keeps to a few classes. A "
        "rare one has a low entropy whatever it responds to.",
        "share of train clips on which it fires",
        "entropy over the classes, bits",
        drawn,
        log=True,
        cloud=True,
    )

"""The charts across the grid. Each function gives the panels of one figure."""

from collections.abc import Callable, Iterator

from atlas.analyses.regimes import R1_LEAST, R3_MOST
from atlas.report.charts import Chart, Matrix, Plot, controlled, known, series
from atlas.report.charts.audit import ablation_curve, entropy_chart, named, set_chart, set_name
from atlas.report.charts.choice import layer_rows, score_name
from atlas.report.pooling import common_depth, over_corruptions
from atlas.report.rows import Rows, Study, groups, mean, one, where

FINGERPRINT = {
    "drop": "score drop",
    "centred_drift": "centred drift",
    "feature_drift": "feature drift",
}


def _by_encoder(study: Study, records: Rows) -> Iterator[tuple[dict, str, int]]:
    """Yield each record with its encoder's name and look, which are the same in every chart."""
    names = study.names
    return ((r, names[r["encoder"]], list(names).index(r["encoder"])) for r in records)


def depth_profiles(study: Study) -> Iterator[Chart]:
    for dataset, records in groups(study.records, "dataset"):
        baseline = one(study.tables["baseline"], dataset=dataset, family="combined")
        scored = any(record["layers"][-1]["test_score"] is not None for record in records)
        key = "test_score" if scored else "geometry_score"
        yield Plot(
            "lines",
            f"Depth profiles on {dataset}",
            "Test scores with their 95% intervals. Depth 1 is each encoder's final layer, which "
            "is the baseline."
            if scored
            else "With no test scores, these are geometry's proposals. Each line has its own "
            "scale, so compare only where they peak.",
            "depth",
            score_name(records[0]) if scored else "geometry score",
            [
                series(name, layer_rows(record), "depth", key, look)
                for record, name, look in _by_encoder(study, records)
            ],
            known({"classical descriptors": baseline.get("score")}),
        )


def velocity(study: Study) -> Iterator[Chart]:
    for dataset, records in groups(study.records, "dataset"):
        lines, every = [], where(study.tables["velocity"], dataset=dataset)
        for record, name, look in _by_encoder(study, records):
            rows = where(every, encoder=record["encoder"])
            rows = [row | {"depth": row["next_layer"] / record["final_layer"]} for row in rows]
            lines.append(series(name, rows, "depth", "velocity", look))
        yield Plot(
            "lines",
            f"Velocity on {dataset}",
            "How much each block rearranges the clips. Fewer blocks take larger steps.",
            "depth",
            "1 - CKA with the layer before",
            lines,
            known({"mean over all blocks": mean(every, "velocity")}),
        )


def profile_similarity(study: Study) -> Iterator[Chart]:
    for dataset, pairs in groups(study.tables["profile_similarity"], "dataset"):
        encoders = [r["encoder"] for r in where(study.records, dataset=dataset) if r["audit"]]
        names = [study.names[encoder] for encoder in encoders]
        for key, of in (("r_score", "Score"), ("r_velocity", "Velocity")):
            found = {frozenset((p["encoder"], p["other_encoder"])): p[key] for p in pairs}
            yield Matrix(
                f"{of} profiles on {dataset}, compared",
                "Pearson's r over normalised depth. The baseline is 0, for unrelated profiles, "
                "though smooth curves often correlate by chance.",
                "",
                "encoder",
                names,
                names,
                [[found.get(frozenset((a, b))) for b in encoders] for a in encoders],
                (-1, 1),
            )


def regimes(study: Study) -> Iterator[Chart]:
    rows, looks = study.tables["regimes"], list(study.names)
    yield Plot(
        "points",
        "Regimes",
        "How each encoder's test score goes with its geometry. R3 is below the level line. Above "
        "it, R1 is to the right of the upright one, and R2 to its left.",
        "r with participation ratio",
        "r with isotropy",
        [
            series(name, [row], "r_participation", "r_isotropy", looks.index(row["encoder"]))
            for row in rows
            if row["regime"] and (name := f"{study.names[row['encoder']]}: {row['regime']}")
        ],
        {"limit of R3": R3_MOST},
        {f"limit of R1: {R1_LEAST}": R1_LEAST},
    )


def transfer(study: Study) -> Iterator[Chart]:
    rows = study.tables["transfer"]
    sources, targets = (list(dict.fromkeys(r[key] for r in rows)) for key in ("source", "dataset"))
    sources.sort(key=list(study.corpora).index)
    gains = [[mean(where(rows, source=s, dataset=t), "gain") for t in targets] for s in sources]
    reach = max([0.01, *(abs(gain) for row in gains for gain in row if gain is not None)])
    yield Matrix(
        "Layer transfer",
        "The gain on test from reading the layer that another dataset chose, as a mean over the "
        "encoders that have both. The baseline is 0, the final layer.",
        "scored on",
        "chosen on",
        targets,
        sources,
        gains,
        (-reach, reach),
    )


def selectors(study: Study) -> Iterator[Chart]:
    summary, _, note = common_depth(study)
    rows = where(summary, dataset=None)
    few = [row for row in rows if row["shots"] not in (0, "all")]
    free = {f"{row['selector']}, no labels": row["gain"] for row in where(rows, shots=0)}
    free.pop("final, no labels", None)
    whole = one(rows, selector="probe", shots="all").get("gain")
    yield Plot(
        "lines",
        "The selectors judged",
        "The mean gain on test of each selector's pick, over the audited cells. A few labels are "
        f"worth having where they beat the lines that need none. {note}",
        "labels per class",
        "gain over the final layer",
        [
            series(name, own, "shots", "gain", look)
            for look, (name, own) in enumerate(groups(few, "selector"))
        ],
        known(free | {"probe, all labels": whole, "final layer": 0.0}),
        log=True,
    )


def fingerprints(study: Study) -> Iterator[Chart]:
    for dataset, records in groups([r for r in study.records if r["audit"]], "dataset"):
        cells = _by_encoder(study, records)
        rows = [{"name": name} | over_corruptions(study, record) for record, name, _ in cells]
        measures = enumerate(FINGERPRINT.items())
        yield Plot(
            "rows",
            f"Robustness fingerprints on {dataset}",
            "Means over the corruptions, at each selected layer. Lower is steadier. The control "
            "is a corruption that leaves nothing of the clip.",
            "encoder",
            "mean over the corruptions",
            [
                s
                for n, (k, name) in measures
                for s in controlled(name, rows, "name", k, n, "chance")
            ],
        )


def sparse_features(study: Study) -> Iterator[Chart]:
    for dataset, records in groups(study.records, "dataset"):
        cells = list(_by_encoder(study, records))
        sets = [
            row | {"name": set_name(name, row)}
            for record, name, _ in cells
            for row in where(study.at_selected("msfs", record), **{"class": None})
        ]
        yield set_chart(
            f"Minimum sufficient feature set for all classes of {dataset}", "encoder", sets
        )
        features = {name: study.features(record) for record, name, _ in cells}
        looks = {name: look for _, name, look in cells}
        yield entropy_chart(f"Feature entropy against rate on {dataset}", features, looks)


def interventions(study: Study) -> Iterator[Chart]:
    for dataset, records in groups(study.classified, "dataset"):
        drops, curves = [], []
        for record, name, look in _by_encoder(study, records):
            moved = named(study.at_selected("perturbation", record))
            drops.append(series(name, moved, "name", "drop", look))
            curve = ablation_curve(study.at_selected("ablation", record))
            curves.append(series(name, curve, "target_recall", "retained_accuracy", look))
            chance = curve, "target_recall_chance", "retained_accuracy_chance", look
            curves.append(series(f"{name}, random features", *chance, control=True))
        yield Plot(
            "rows",
            f"Corruptions on {dataset}",
            "What each corruption costs the selected layer, with its paired 95% interval.",
            "corruption",
            f"drop in {score_name(records[0])}",
            drops,
            {"clean": 0.0},
        )
        yield Plot(
            "lines",
            f"Ablation on {dataset}",
            "Features are removed from right to left. A clean edit keeps its line level.",
            "recall of the target class",
            "accuracy on the other classes",
            curves,
        )


Panels = Callable[[Study], Iterator[Chart]]

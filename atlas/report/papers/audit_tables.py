"""The papers' tables of sparse features, transcoders and robustness."""

from statistics import fmean

from atlas.analyses.features import THRESHOLDS, USUAL_THRESHOLD
from atlas.analyses.robustness import relative_robustness
from atlas.files import Json
from atlas.report.papers.depth_tables import by_cell
from atlas.report.pooling import MOVES, how_scored, on_shared_datasets, over_corruptions
from atlas.report.rows import Rows, Study, Table, figure, first_seed, groups, mean, one, where

FIRST_SEED = "Dictionaries are those of the first seed."


def _route(study: Study, record: Json) -> Json:
    cell = {key: record[key] for key in ("encoder", "dataset")}
    return one(first_seed(where(study.tables["transcoders"], **cell)), best=True)


def _beside_chance(row: Json, key: str) -> str:
    if row.get(key) is None:
        return figure(None)
    return f"{figure(row[key])} ({figure(row.get(f'{key}_chance'))})"


def signatures(study: Study) -> Table:
    rows = []
    for record in study.audited:
        budget = one(study.at_selected("msfs", record), **{"class": None})
        ratios = one(
            study.at_selected("monosemantic", record), model="sae", threshold=USUAL_THRESHOLD
        )
        route, moved = _route(study, record), over_corruptions(study, record)
        rows.append(
            [
                study.names[record["encoder"]],
                record["dataset"],
                _beside_chance(budget, "msfs")
                if budget.get("msfs")
                else figure(budget.get("outcome")),
                _beside_chance(ratios, "ratio"),
                _beside_chance(route, "monosemantic_ratio"),
                *map(figure, (route.get("r2_held_out"), moved["drop"], moved["feature_drift"])),
            ]
        )
    header = ["Encoder", "Dataset", "MSFS", "SAE mono.", "Route mono.", "Route R²", "Drop", "Feat."]
    note = (
        "At the selected layer, but the route is the transcoder with the best held-out R². "
        "The MSFS is for all classes together. Chance is in brackets, with a dash where random "
        "features never caused the drop. Drop and feature drift are means over the corruptions. "
        f"{FIRST_SEED} {how_scored(study.audited)}"
    )
    return Table("Sparse features, routes and robustness", note, header, rows)


def robustness(study: Study) -> Table:
    moved = [record | over_corruptions(study, record) for record in study.audited]
    cells = on_shared_datasets([cell for cell in moved if cell["drop"] is not None])
    shared = dict(groups(cells, "encoder"))
    drops = [fmean(cell["drop"] for cell in own) for own in shared.values()]
    relative = relative_robustness(drops) if len(drops) > 1 else [None] * len(drops)
    rows = [
        [
            study.names[encoder],
            *(figure(mean(own, key)) for keys in MOVES.values() for key in keys),
            figure(rank, ".2f"),
        ]
        for (encoder, own), rank in zip(shared.items(), relative, strict=True)
    ]
    header = ["Encoder", "Drop", "Drift", "Centred drift", "Feature drift", "Relative"]
    note = (
        "Means at the selected layers, over the corruptions and the datasets that these encoders "
        f"share. Relative is 1 less the min-max of the drop. {FIRST_SEED} {how_scored(cells)}"
    )
    return Table("Robustness", note, header, rows)


def monosemantic(study: Study) -> Table:
    def counted(record: Json) -> Rows:
        found = where(study.at_selected("monosemantic", record), model="sae")
        return [row for row in found if row["features"]]

    cells, rows = on_shared_datasets([record for record in study.audited if counted(record)]), []
    for encoder, records in groups(cells, "encoder"):
        found, ratios = [row for record in records for row in counted(record)], []
        for threshold in THRESHOLDS:
            own = where(found, threshold=threshold)
            weights = [row["features"] for row in own]
            pooled = {k: fmean([row[k] for row in own], weights) for k in ("ratio", "ratio_chance")}
            ratios.append(_beside_chance(pooled, "ratio"))
        shares = [f["shares"][0] for r in records for f in study.features(r) if f["shares"]]
        rows.append([study.names[encoder], *ratios, figure(fmean(shares) if shares else None)])
    header = ["Encoder", *(f"Over {threshold:.0%}" for threshold in THRESHOLDS), "Mean share"]
    note = (
        "The share of the firing features whose leading class has that much of their mass. Chance "
        "is in brackets. It pools the selected layers that have an SAE, on the datasets that these "
        f"encoders share. {FIRST_SEED} {how_scored(cells)}"
    )
    return Table("Monosemantic SAE features, by threshold", note, header, rows)


def transitions(study: Study) -> Table:
    def text(record: Json) -> str:
        return "{layer} → {next_layer}".format_map(_route(study, record))

    routed = [record for record in study.records if _route(study, record)]
    note = f"The transition whose transcoders have the highest R² on held-out clips. {FIRST_SEED}"
    return Table("The best transcoder", note, *by_cell(study, routed, text))


def transition_monosemantic(study: Study) -> Table:
    def text(record: Json) -> str:
        return _beside_chance(_route(study, record), "monosemantic_ratio")

    note = f"Chance, from shuffled labels, is in brackets. {FIRST_SEED}"
    cells = by_cell(study, study.audited, text)
    return Table("The best transcoder's monosemantic ratio", note, *cells)

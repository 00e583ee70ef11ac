"""The papers' tables of sparse features, transcoders and robustness. They show the first seed."""

from statistics import fmean

from atlas.analyses.features import THRESHOLDS, USUAL_THRESHOLD
from atlas.analyses.robustness import relative_robustness
from atlas.files import Json
from atlas.report.papers.depth_tables import by_cell
from atlas.report.rows import Rows, Study, Table, figure, first_seed, groups, mean, one, where


def _audited(study: Study) -> Rows:
    return [record for record in study.classified if record["audit"]]


def _route(study: Study, record: Json) -> Json:
    cell = {key: record[key] for key in ("encoder", "dataset")}
    return one(first_seed(where(study.tables["transcoders"], **cell)), best=True)


def _beside_chance(row: Json, key: str) -> str:
    if row.get(key) is None:
        return figure(None)
    return f"{figure(row[key])} ({figure(row.get(f'{key}_chance'))})"


def _moved(study: Study, record: Json) -> Json:
    moved, drifts = (study.at_selected(name, record) for name in ("perturbation", "feature_drift"))
    means = {key: mean(moved, key) for key in ("drop", "drift", "centred_drift")}
    return means | {"feature_drift": mean(drifts, "feature_drift")}


def signatures(study: Study) -> Table:
    rows = []
    for record in _audited(study):
        budget = one(study.at_selected("msfs", record), **{"class": None})
        ratios = one(
            study.at_selected("monosemantic", record), model="sae", threshold=USUAL_THRESHOLD
        )
        route, moved = _route(study, record), _moved(study, record)
        rows.append(
            [
                study.names[record["encoder"]],
                record["dataset"],
                figure(budget.get("msfs") or budget.get("outcome")),
                _beside_chance(ratios, "ratio"),
                _beside_chance(route, "monosemantic_ratio"),
                *map(figure, (route.get("r2_held_out"), moved["drop"], moved["feature_drift"])),
            ]
        )
    header = ["Encoder", "Dataset", "MSFS", "SAE mono.", "Route mono.", "Route R²", "Drop", "Feat."]
    note = (
        "At the selected layer, but the route is the transcoder with the best held-out R². "
        "Monosemantic ratios have chance in brackets. Drop and feature drift are means over the "
        "corruptions."
    )
    return Table("Sparse features, routes and robustness", note, header, rows)


def robustness(study: Study) -> Table:
    cells = [record | _moved(study, record) for record in _audited(study)]
    cells, keys = [c for c in cells if c["drop"] is not None], ["drift", "centred_drift"]
    by_encoder = dict(groups(cells, "encoder"))
    # Means over different datasets could not be compared.
    common = [name for name, own in groups(cells, "dataset") if len(own) == len(by_encoder)]
    shared = {
        e: [c for c in own if c["dataset"] in common] for e, own in by_encoder.items() if common
    }
    drops = [fmean(cell["drop"] for cell in own) for own in shared.values()]
    relative = relative_robustness(drops) if len(drops) > 1 else [None] * len(drops)
    rows = [
        [
            study.names[encoder],
            *(figure(mean(own, key)) for key in ("drop", *keys, "feature_drift")),
            figure(rank, ".2f"),
        ]
        for (encoder, own), rank in zip(shared.items(), relative, strict=True)
    ]
    header = ["Encoder", "Drop", "Drift", "Centred drift", "Feature drift", "Relative"]
    note = (
        f"Means over the corruptions and over {', '.join(common)}, at the selected layers. "
        "Relative is 1 less the min-max of the drop."
    )
    return Table("Robustness", note, header, rows)


def monosemantic(study: Study) -> Table:
    rows = []
    for encoder, records in groups(_audited(study), "encoder"):
        found = [r for record in records for r in study.at_selected("monosemantic", record)]
        if not (found := [row for row in where(found, model="sae") if row["features"]]):
            continue
        cells = []
        for threshold in THRESHOLDS:
            own = where(found, threshold=threshold)
            weights = [row["features"] for row in own]
            pooled = {k: fmean([row[k] for row in own], weights) for k in ("ratio", "ratio_chance")}
            cells.append(_beside_chance(pooled, "ratio"))
        shares = [f["shares"][0] for r in records for f in study.features(r) if f["shares"]]
        rows.append([study.names[encoder], *cells, figure(fmean(shares) if shares else None)])
    header = ["Encoder", *(f"Over {threshold:.0%}" for threshold in THRESHOLDS), "Mean share"]
    note = (
        "The share of the firing features whose leading class has that much of their mass, "
        "pooled over the selected layers. Chance is in brackets."
    )
    return Table("Monosemantic SAE features, by threshold", note, header, rows)


def transitions(study: Study) -> Table:
    def text(record: Json) -> str:
        return "{layer} → {next_layer}".format_map(_route(study, record))

    routed = [record for record in study.records if _route(study, record)]
    note = "The transition whose transcoders have the highest R² on held-out clips."
    return Table("The best transcoder", note, *by_cell(study, routed, text))


def transition_monosemantic(study: Study) -> Table:
    def text(record: Json) -> str:
        return _beside_chance(_route(study, record), "monosemantic_ratio")

    note = "Chance, from shuffled labels, is in brackets."
    cells = by_cell(study, _audited(study), text)
    return Table("The best transcoder's monosemantic ratio", note, *cells)

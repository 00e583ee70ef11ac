"""The papers' tables of selectors, with labels and with transcripts."""

from atlas.files import Json
from atlas.report.pooling import common_depth, how_scored
from atlas.report.rows import Rows, Study, Table, figure, groups, mean, one, where

GAIN = "+z.3f"
FEW = {
    "geometry_pool": "Geometry pool",
    "few_shot": "Few-shot",
    "weighted": "Weighted",
    "evidence": "Evidence",
}


def _budgets(rows: Rows) -> list[int]:
    return sorted({row["shots"] for row in rows} - {0, "all"})


def selector_gains(study: Study) -> Table:
    summary, records, note = common_depth(study)
    picks = [("geometry", 0), ("middle", 0), *(("few_shot", n) for n in _budgets(summary))]
    rows = []
    for dataset, own in sorted(groups(summary, "dataset"), key=lambda group: group[0] is None):
        finals = [r["layers"][-1] for r in records if dataset in (None, r["dataset"])]
        gains = [one(own, selector=name, shots=shots).get("gain") for name, shots in picks]
        final = figure(mean(finals, "test_score"))
        rows.append(
            [dataset or "All", str(len(finals)), final, *(figure(gain, GAIN) for gain in gains)]
        )
    header = [
        "Dataset",
        "Cells",
        "Final",
        "Geometry",
        "Middle",
        *(f"{n}-shot" for _, n in picks[2:]),
    ]
    return Table("Gain over the final layer, by labels per class", note, header, rows)


def selector_variants(study: Study) -> Table:
    summary, _, note = common_depth(study)
    header, summary = ["Shots"], where(summary, dataset=None)
    header += [text for name in FEW.values() for text in (name, f"{name} Hit@1")]
    rows = [
        [str(shots)]
        + [
            figure(one(summary, selector=name, shots=shots).get(key), form)
            for name in FEW
            for key, form in (("gain", GAIN), ("hit_at_1", ".3f"))
        ]
        for shots in _budgets(summary)
    ]
    return Table("Each few-label selector's gain and Hit@1", note, header, rows)


def _by_dataset(study: Study, selector: str) -> Table:
    judged, rows = study.audited, []
    for row in where(study.tables["selector_summary"], selector=selector, layers=None):
        if cells := where(judged, dataset=row["dataset"]):
            count = sum(len(record["layers"]) for record in cells) / len(cells)
            figures = [figure(row["hit_at_1"]), figure(row["gain"], GAIN), figure(row["score_gap"])]
            ranks = [figure(float(value), ".2f") for value in (row["geo_rank"], count)]
            rows.append([row["dataset"], str(row["shots"]), *figures, *ranks])
    header = ["Dataset", "Shots", "Hit@1", "Gain", "Score gap", "Geo-rank", "Candidates"]
    note = f"Means over the encoders. Shots are the most labels of a class. {how_scored(judged)}"
    return Table(f"The {FEW[selector].lower()} selector by dataset", note, header, rows)


def few_shot(study: Study) -> Table:
    return _by_dataset(study, "few_shot")


def weighted(study: Study) -> Table:
    return _by_dataset(study, "weighted")


def speech(study: Study) -> Table:
    found = [row for row in study.tables["asr_proposals"] if row["final_cer"] is not None]
    cells = [row for row in found if "dataset" in row]

    def stalled(cell: Json, head: str) -> bool:
        record = one(study.records, encoder=cell["encoder"], dataset=cell["dataset"])
        return record["layers"][(cell | record)[f"{head}_layer"]].get("converged") is False

    def rate(row: Json, head: str) -> str:
        pooled = [cell for cell in cells if row["encoder"] in (None, cell["encoder"])]
        star = "*" * any(stalled(cell, head) for cell in ([row] if row in cells else pooled))
        return percent(row[f"{head}_cer"], ".2f") + star

    def percent(value: float | None, form: str) -> str:
        return figure(value if value is None else 100 * value, form)

    rows = [
        [
            row.get("dataset", "Mean"),
            study.names.get(row["encoder"], "All"),
            figure(row.get("geometry_layer")),
            rate(row, "geometry"),
            rate(row, "final"),
            percent(row["relative_reduction"], "z.1f"),
            "{improved} of {cells}".format_map(row) if "cells" in row else figure(None),
        ]
        for row in found
    ]
    header = ["Dataset", "Encoder", "Layer", "CER", "Final CER", "Reduction", "Improved"]
    note = "Character error rates on test, and their relative reduction, in percent."
    if where(found, converged=False):
        note += " A star marks a rate that rests on a head that did not converge."
    return Table("Geometry's layer for speech recognition", note, header, rows)

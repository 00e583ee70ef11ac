"""The papers' tables of selectors."""

from collections.abc import Sequence
from statistics import fmean

from atlas.analyses.selectors import BUDGETS
from atlas.report.pooling import common_depth, how_scored
from atlas.report.rows import MISSING, Table, figure, groups, mean
from atlas.report.study import Study, by_dataset
from atlas.stages.selector_summary import SummaryRow, summary_rows

GAIN = "+z.3f"
FEW = {
    "geometry_pool": "Geometry pool",
    "few_shot": "Few-shot",
    "weighted": "Weighted",
    "evidence": "Evidence",
}


def _budgets(rows: Sequence[SummaryRow]) -> list[int]:
    return [shots for shots in BUDGETS if any(row.shots == shots for row in rows)]


def selector_gains(study: Study) -> Table:
    layers, cells, note = common_depth(study)
    summary, rows = summary_rows(study, layers), []
    picks = [("geometry", 0), ("middle", 0), *(("few_shot", n) for n in _budgets(summary))]
    datasets = groups(summary, lambda row: row.dataset)
    for dataset in sorted(datasets, key=lambda name: name is None):
        finals = [c.record.final.test_score for c in cells if dataset in (None, c.record.dataset)]
        if not finals:
            continue
        gains = {(row.selector, row.shots): row.gain for row in datasets[dataset]}
        figures = figure(mean(finals)), *(figure(gains.get(pick), GAIN) for pick in picks)
        rows.append([dataset or "All", str(len(finals)), *figures])
    header = ["Dataset", "Cells", "Final", "Geometry", "Middle"]
    header += [f"{shots}-shot" for _, shots in picks[2:]]
    note = f"Final is that layer's test score, and the columns after it are gains. {note}"
    return Table("Gain over the final layer, by labels per class", note, header, rows)


def selector_variants(study: Study) -> Table:
    layers, _, note = common_depth(study)
    summary = [row for row in summary_rows(study, layers) if row.dataset is None]
    texts = {(r.selector, r.shots): (figure(r.gain, GAIN), f"{r.hit_at_1:.3f}") for r in summary}
    rows = [
        [str(shots), *(text for name in FEW for text in texts.get((name, shots), [MISSING] * 2))]
        for shots in _budgets(summary)
    ]
    header = ["Shots", *(text for name in FEW.values() for text in (name, f"{name} Hit@1"))]
    return Table("Each few-label selector's gain and Hit@1", note, header, rows)


def _by_dataset(study: Study, selector: str) -> Table:
    judged, rows = by_dataset(study.audited), []
    for row in summary_rows(study, None):
        if row.selector == selector and row.dataset and row.dataset in judged:
            count = fmean(len(cell.costs) for cell in judged[row.dataset])
            figures = [figure(row.hit_at_1), figure(row.gain, GAIN), figure(row.score_gap)]
            rows.append(
                [row.dataset, str(row.shots), *figures, f"{row.geo_rank:.2f}", f"{count:.2f}"]
            )
    header = ["Dataset", "Shots", "Hit@1", "Gain", "Score gap", "Geo-rank", "Candidates"]
    note = "Means over the encoders. Shots are the most labels of a class. "
    title = f"The {FEW[selector].lower()} selector by dataset"
    return Table(title, note + how_scored(study.audited), header, rows)


def few_shot(study: Study) -> Table:
    return _by_dataset(study, "few_shot")


def weighted(study: Study) -> Table:
    return _by_dataset(study, "weighted")


ALL = [selector_gains, selector_variants, few_shot, weighted]

"""The charts across the grid. Each function gives the panels of one figure."""

from collections.abc import Callable, Iterator, Sequence

from atlas.analyses.regimes import R1_LEAST, R3_MOST
from atlas.report.charts import Chart, Matrix, Plot, controlled, known, score_name, series
from atlas.report.charts.choice import by_operations, headless, on_test
from atlas.report.pooling import common_depth, means_by
from atlas.report.rows import Table, figure, flop_unit, groups, mean, with_interval
from atlas.report.study import CellResults, Study, by_dataset
from atlas.stages.ablation import AblationResult, set_chart
from atlas.stages.baseline import BaselineResult
from atlas.stages.catalogue import entropy_chart, selected_features
from atlas.stages.cka import CkaResult
from atlas.stages.perturbation import PerturbationResult, fingerprint, sample_note
from atlas.stages.regime import RegimeResult
from atlas.stages.selector_summary import summary_rows
from atlas.stages.similarity import SimilarityResult
from atlas.stages.transfer import TransferResult

Panels = Callable[[Study], Iterator[Chart]]


def _named(study: Study, cells: Sequence[CellResults]) -> list[tuple[CellResults, str, int]]:
    """Return each cell with its encoder's name and look, which are the same in every chart."""
    looks = list(study.names)
    return [(c, c.record.encoder_name, looks.index(c.record.encoder)) for c in cells]


def depth_profiles(study: Study) -> Iterator[Chart]:
    baselines = {found.dataset: found.combined for found in study.every(BaselineResult)}
    for dataset, cells in by_dataset(study.cells).items():
        scored, lines = any(cell.record.final.test_score is not None for cell in cells), []
        for cell, name, look in _named(study, cells):
            rows = {row.layer / cell.record.final_layer: row for row in cell.record.layers}.items()
            points = [on_test(x, row) if scored else (x, row.geometry_score) for x, row in rows]
            lines.append(series(name, look, points))
        yield Plot(
            "lines",
            f"Depth profiles on {dataset}",
            f"Depth 0 is an encoder's first layer, and 1 its final one. {_scores_shown(cells)}"
            if scored
            else "With no test scores, these are geometry's proposals. Each line has its own "
            "scale, so compare only where they peak.",
            "depth",
            score_name(cells[0].record) if scored else "geometry score",
            lines,
            known({"classical descriptors": baselines.get(dataset)}),
        )


def _scores_shown(cells: Sequence[CellResults]) -> str:
    records = [cell.record for cell in cells]
    folds = ", as means over the folds" * any(record.folds for record in records)
    said = [f"Scores are on test{folds}, with their 95% intervals."]
    if bare := [r.encoder_name for r in records if r.final.test_score is None]:
        said.append(f"There are none for {', '.join(bare)}.")
    if any(map(headless, records)):
        said.append("A layer with no point got no head, as its cell's page explains.")
    return " ".join(said)


def costs(study: Study) -> Iterator[Chart]:
    """One encoder alone has this chart on its own page."""
    for dataset, cells in by_dataset(study.cells).items():
        if len(cells) > 1:
            unit = flop_unit(max(cell.operations[-1] for cell in cells))
            yield Plot(
                "lines",
                f"Score against cost on {dataset}",
                f"Each point is a cut at a layer. {_scores_shown(cells)}",
                f"{unit} a clip",
                score_name(cells[0].record),
                [by_operations(*named, unit) for named in _named(study, cells)],
                log=True,
            )


def velocity(study: Study) -> Iterator[Chart]:
    for dataset, cells in by_dataset(study.cells).items():
        lines = []
        for cell, name, look in _named(study, cells):
            rows = found.velocity if (found := cell.find(CkaResult)) else []
            lines.append(series(name, look, [(r.next_layer / len(rows), r.velocity) for r in rows]))
        yield Plot(
            "lines",
            f"Velocity on {dataset}",
            "How much each block rearranges the clips. Fewer blocks take larger steps.",
            "depth",
            "1 - CKA with the layer before",
            lines,
            known({"mean over all blocks": mean(y for line in lines for y in line.y)}),
        )


def profile_similarity(study: Study) -> Iterator[Chart]:
    for found in study.every(SimilarityResult):
        pairs = {frozenset((p.encoder, p.other_encoder)): p for p in found.profile_similarity}
        grid = [[pairs.get(frozenset((a, b))) for b in found.sources] for a in found.sources]
        names = [study.names[encoder] for encoder in found.sources]
        for of, values in {
            "Score": [[pair.r_score if pair else None for pair in row] for row in grid],
            "Velocity": [[pair.r_velocity if pair else None for pair in row] for row in grid],
        }.items():
            yield Matrix(
                f"{of} profiles on {found.dataset}, compared",
                "Pearson's r over normalised depth. The baseline is 0, for unrelated profiles, "
                "though smooth curves often correlate by chance.",
                "",
                "encoder",
                names,
                names,
                values,
                (-1, 1),
            )


def regimes(study: Study) -> Iterator[Chart]:
    rows = [(found.encoder, row) for found in study.every(RegimeResult) for row in found.regimes]
    names, looks = study.names, list(study.names)
    unsure = any(row.regime and not row.regime_settled for _, row in rows)
    yield Plot(
        "points",
        "Regimes",
        "How each encoder's test score goes with its geometry. R3 is below the level line. Above "
        "it, R1 is to the right of the upright one, and R2 to its left. Bars are 95% intervals of "
        "r with isotropy."
        + " A question mark says that the intervals allow other regimes too."
        * unsure,
        "r with participation ratio",
        "r with isotropy",
        [
            series(
                f"{names[e]}: {r.verdict}",
                looks.index(e),
                [(r.r_participation, r.r_isotropy, r.r_isotropy_low, r.r_isotropy_high)],
            )
            for e, r in rows
            if r.regime
        ],
        {"limit of R3": R3_MOST},
        {f"limit of R1: {R1_LEAST}": R1_LEAST},
    )


def transfer(study: Study) -> Iterator[Chart]:
    rows = [row for found in study.every(TransferResult) for row in found.transfer]
    means = means_by([((row.source, row.dataset), [row.gain]) for row in rows])
    sources = sorted({row.source for row in rows}, key=list(study.corpora).index)
    targets = list(dict.fromkeys(row.dataset for row in rows))
    gains = [[means.get((source, target), [None])[0] for target in targets] for source in sources]
    reach = max([0.01, *(abs(gain) for row in gains for gain in row if gain is not None)])
    yield Matrix(
        "Layer transfer",
        "The gain on test from reading the layer that another dataset chose, as a mean over the "
        "encoders that have both. The baseline is 0, the final layer. Each column is in its own "
        "dataset's metric.",
        "scored on",
        "chosen on",
        targets,
        sources,
        gains,
        (-reach, reach),
    )


def selectors(study: Study) -> Iterator[Chart]:
    layers, _, note = common_depth(study)
    rows = [row for row in summary_rows(study, layers) if row.dataset is None]
    few = groups((row for row in rows if row.shots not in (0, "all")), lambda row: row.selector)
    levels = {f"{row.selector}, no labels": row.gain for row in rows if row.shots == 0}
    levels.pop("final, no labels", None)
    levels |= {f"{r.selector}, all labels": r.gain for r in rows if r.selector == "probe"}
    yield Plot(
        "lines",
        "The selectors judged",
        "The mean gain on test of each selector's pick, over the audited cells. A few labels are "
        f"worth having where they beat the lines that need none. {note}",
        "labels per class",
        "gain over the final layer",
        [
            series(name, look, [(row.shots, row.gain) for row in own])
            for look, (name, own) in enumerate(few.items())
        ],
        levels | {"final layer": 0.0},
        log=True,
    )


def fingerprints(study: Study) -> Iterator[Chart]:
    for dataset, cells in by_dataset([cell for cell in study.cells if cell.record.audit]).items():
        found, drawn = {cell.record.encoder_name: fingerprint(cell) for cell in cells}, []
        for look, measure in enumerate(("score drop", "centred drift", "feature drift")):
            points = [(name, *own[measure]) for name, own in found.items()]
            drawn += controlled(measure, look, points, "chance")
        yield Plot(
            "rows",
            f"Robustness fingerprints on {dataset}",
            "Means over the corruptions, at each selected layer. Lower is steadier. The control "
            f"is a corruption that leaves nothing of the clip.{sample_note(cells)}",
            "encoder",
            "mean over the corruptions",
            drawn,
        )


def sparse_features(study: Study) -> Iterator[Chart]:
    for dataset, own in by_dataset(study.cells).items():
        cells = _named(study, own)
        ablations = [(name, cell.find(AblationResult)) for cell, name, _ in cells]
        sets = [(name, found.of_all_classes()) for name, found in ablations if found]
        yield set_chart(
            f"Minimum sufficient feature set for all classes of {dataset}", "encoder", sets
        )
        features = {name: selected_features(cell) for cell, name, _ in cells}
        looks = {name: look for _, name, look in cells}
        yield entropy_chart(f"Feature entropy against rate on {dataset}", features, looks)


def corruptions(study: Study) -> Iterator[Chart]:
    for dataset, cells in by_dataset(study.probed).items():
        drops = []
        for cell, name, look in _named(study, cells):
            moved = cell.find(PerturbationResult)
            rows = moved.at(cell.record.selected_layer) if moved else []
            drops.append(
                series(name, look, [(r.name, r.drop, r.drop_low, r.drop_high) for r in rows])
            )
        yield Plot(
            "rows",
            f"Corruptions on {dataset}",
            "What each corruption costs the selected layer, with its paired 95% interval."
            + sample_note(cells),
            "corruption",
            f"drop in {score_name(cells[0].record)}",
            drops,
            {"clean": 0.0},
        )


def worst_corruptions(study: Study) -> Table:
    rows = [
        [
            f"{record.encoder_name} on {record.dataset}",
            f"{worst.name}: {score_name(record)} from {figure(worst.clean_score)} to "
            + f"{figure(worst.score)}{worst.sampled}",
            with_interval(worst.drop, *worst.drop_interval),
        ]
        for record in study.records
        if record.audit and (worst := record.audit.worst_corruption) and worst.drop_interval
    ]
    header = ["Cell", "Corruption", "Drop"]
    note = "At each selected layer, on test, with the drop's paired 95% interval."
    return Table("The worst corruption", note, header, rows)


def interventions(study: Study) -> Iterator[Chart]:
    for drops, (dataset, cells) in zip(
        corruptions(study), by_dataset(study.probed).items(), strict=True
    ):
        curves = []
        for cell, name, look in _named(study, cells):
            curve = ablated.curve() if (ablated := cell.find(AblationResult)) else []
            chance = [(p.target_recall_chance, p.retained_accuracy_chance) for p in curve]
            curves.append(
                series(name, look, [(p.target_recall, p.retained_accuracy) for p in curve])
            )
            curves.append(series(f"{name}, random features", look, chance, control=True))
        yield drops
        yield Plot(
            "lines",
            f"Ablation on {dataset}",
            "Features are removed from right to left. A clean edit keeps its line level.",
            "recall of the target class",
            "accuracy on the other classes",
            curves,
        )


SECTIONS: dict[str, list[Panels]] = {  # of the report's page
    "Depth profiles": [depth_profiles],
    "Cost": [costs],
    "Profile similarity": [profile_similarity],
    "Choosing a layer": [regimes, transfer, selectors],
    "Corruptions": [corruptions, fingerprints],
}
FIGURES: list[Panels] = [
    depth_profiles,
    velocity,
    profile_similarity,
    regimes,
    transfer,
]  # in print
FIGURES += [selectors, fingerprints, sparse_features, interventions]

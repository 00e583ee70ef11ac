"""What each corruption does to every layer's vectors and scores."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.probes import steady_fits
from atlas.analyses.robustness import certified, cosine_drift
from atlas.analyses.scores import plain_score
from atlas.audit_record import Corrupted
from atlas.report.charts import Chart, Plot, controlled, score_name
from atlas.report.rows import figure, first_seed, mean, sample_words
from atlas.report.study import CellResults
from atlas.results import LAYER, SCORED, CellAnalysis, Columns
from atlas.stages.feature_drift import FeatureDriftResult
from atlas.stages.shared.corrupted import CorruptedCell, CorruptionRow

SCORES = "clean_score score score_chance drop drop_chance"


class Effects(Corrupted):
    clean_score: float | None = None
    score: float | None = None
    score_chance: float | None = None


class PerturbationRow(CorruptionRow, Effects):
    """Without labelled test clips it has only the drifts. Only classes are certified."""

    layer: int
    drop_low: float | None = None
    drop_high: float | None = None
    unchanged: float | None = None


class PerturbationResult(CellAnalysis):
    perturbation: list[PerturbationRow]
    sample_drift_by_layer: list[float]
    units: int = 0  # the groups of the scored clips, or the clips if they have none

    TABLES = (
        Columns(
            "perturbation",
            PerturbationRow,
            f"{LAYER} corruption strength unit clips test_clips {SCORES} drop_low drop_high "
            f"* {SCORED}",
        ),
    )

    @property
    def sampled(self) -> str:
        return "".join(sample_words(row.clips, row.test_clips) for row in self.perturbation[:1])

    def at(self, layer: int) -> list[PerturbationRow]:
        return [row for row in self.perturbation if row.layer == layer]

    def means(self, layer: int) -> Effects:
        """Return a layer's means over the corruptions."""
        rows = self.at(layer)
        return Effects(**{n: mean(getattr(row, n) for row in rows) for n in Effects.model_fields})

    def layer_charts(self, cell: CellResults, layer: int) -> Iterator[Chart]:
        rows, found = self.at(layer), cell.find(FeatureDriftResult, layer)
        if rows and rows[0].drop is not None:
            scored = sorted(rows, key=lambda row: -(row.drop or 0))
            drops = [(r.name, r.drop, r.drop_low, r.drop_high, r.drop_chance) for r in scored]
            yield Plot(
                "rows",
                f"Score under corruption, layer {layer}",
                f"The probe scores {figure(rows[0].clean_score)} without corruption"
                f"{self.sampled or ' on the test clips'}, and {figure(scored[0].score)} under the "
                "worst one, which comes first. Bars are paired 95% intervals. The control leaves "
                "nothing of the clip.",
                "corruption",
                f"drop in {score_name(cell.record)}",
                controlled("drop", 0, drops, "by chance"),
                {"clean": 0.0},
            )
        drifts = first_seed(found.feature_drift) if found else []
        vectors = [(row.name, row.centred_drift, row.centred_drift_chance) for row in rows]
        features = [(row.name, row.feature_drift, row.feature_drift_chance) for row in drifts]
        yield Plot(
            "rows",
            f"Drift under corruption, layer {layer}",
            f"How far a clip's vector and its active features move{self.sampled}. At the control, "
            "the clip is as far from itself as from any other.",
            "corruption",
            "drift",
            [
                *controlled("centred cosine", 0, vectors, "by chance"),
                *controlled("features", 1, features, "by chance"),
            ],
        )


@steady_fits()
def perturbation(suite: CorruptedCell) -> PerturbationResult:
    cell, sampled = suite.clean, []
    rows: list[PerturbationRow] = []
    for layer in cell.store.layers:
        x, own = cell.layer(layer), []
        centred = partial(cosine_drift, centre=x[cell.train].mean(0, np.float64))
        sampled.append(suite.sample_mean(layer, x, centred))
        if not len(suite.test):
            continue
        for about, moved in zip(suite.rows, suite.versions(layer, suite.test), strict=True):
            drift, chance = suite.paired(cosine_drift, x[suite.test], moved)
            centred_drift, centred_chance = suite.paired(centred, x[suite.test], moved)
            own.append(
                PerturbationRow(
                    **vars(about),
                    layer=layer,
                    drift=drift,
                    drift_chance=chance,
                    centred_drift=centred_drift,
                    centred_drift_chance=centred_chance,
                )
            )
        rows += _scored(suite, layer, x, own) if len(suite.scored) else own
    units = len(set(cell.labels.units[suite.scored]))
    return PerturbationResult(
        perturbation=rows, sample_drift_by_layer=sampled, units=units, **cell.made()
    )


def _scored(
    suite: CorruptedCell, layer: int, x: NDArray, rows: Sequence[PerturbationRow]
) -> Iterator[PerturbationRow]:
    """x: the whole clean layer. rows: one for each corruption."""
    cell = suite.clean
    truth, probe = cell.labels.truth[suite.scored], cell.probe(x) if len(cell.fitted) else None
    vectors = [x[suite.scored], *suite.versions(layer, suite.scored)]
    clean, *answers = map(probe.predict if probe else cell.reader(x), vectors)
    outcomes = suite.judge.outcomes(answers, clean)

    def score_of(_: NDArray, moved: NDArray) -> float:
        return plain_score(truth, moved, cell.metric.measure)

    def certified_share(clean: NDArray, moved: NDArray) -> float:
        return float(certified(clean, moved, truth).mean())

    before = score_of(clean, clean)
    for row, version, moved, found in zip(rows, vectors[1:], answers, outcomes, strict=True):
        score, chance = suite.paired(score_of, clean, moved)
        if probe:
            logits = probe.logits(vectors[0]), probe.logits(version)
            share, share_chance = suite.paired(certified_share, *logits)
            same = float(np.mean(moved == clean))
            row = row.replace(certified=share, certified_chance=share_chance, unchanged=same)
        yield row.replace(
            clean_score=before,
            score=score,
            score_chance=chance,
            drop=before - score,
            drop_chance=None if chance is None else before - chance,
            drop_low=0 - found.gain_high,
            drop_high=0 - found.gain_low,
        )


def fingerprint(cell: CellResults) -> dict[str, tuple[float | None, float | None]]:
    """Return the selected layer's means over the corruptions, each with its chance level."""
    moved, found = cell.find(PerturbationResult), cell.find(FeatureDriftResult)
    means = moved.means(cell.record.selected_layer) if moved else Effects()
    rows = first_seed(found.feature_drift) if found else []
    return {
        "score drop": (means.drop, means.drop_chance),
        "drift": (means.drift, means.drift_chance),
        "centred drift": (means.centred_drift, means.centred_drift_chance),
        "feature drift": (
            mean(r.feature_drift for r in rows),
            mean(r.feature_drift_chance for r in rows),
        ),
    }


def sample_note(cells: Sequence[CellResults]) -> str:
    """Return a sentence for each dataset whose fingerprints are not of all its test clips."""
    moved = ((cell.record.dataset, cell.find(PerturbationResult)) for cell in cells)
    sampled = {dataset: one.sampled for dataset, one in moved if one and one.sampled}
    return "".join(f" For {name}, corruptions were tried{on}." for name, on in sampled.items())

"""The full record of each audited layer, and the layer that the risk-aware utility V prefers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.probes import steady_fits
from atlas.analyses.protocols import design
from atlas.analyses.risk import prefer, risk_utility
from atlas.audit_record import AuditedLayer, Corrupted, Monosemanticity, Preference
from atlas.files import StrPath
from atlas.report.rows import groups, mean
from atlas.results import (
    LAYER,
    SCORED,
    Analysis,
    CellAnalysis,
    Columns,
    NotApplicable,
    Skipped,
    find,
    of_kind,
)
from atlas.stages.ablation import AblationResult
from atlas.stages.cost import CostResult
from atlas.stages.descriptors import families_of
from atlas.stages.feature_drift import FeatureDriftResult
from atlas.stages.geometry import GeometryResult
from atlas.stages.perturbation import PerturbationResult
from atlas.stages.probes import Probing
from atlas.stages.retention import retained
from atlas.stages.sae import SaeResult
from atlas.stages.shared.probed import ProbedCell
from atlas.stages.shared.training import usual_ratio
from atlas.stages.steering import SteeringResult
from atlas.stages.transcoders import TranscodersResult

HELD_SHARE = 0.25  # of train's groups, for retention
# The parts of other analyses that numbers and tags go without.
OF_CLASSES = ["few-shot selectors", "Fisher signal", "alignment", "monosemantic features"]
OF_CLASSES += ["certified predictions"]
TERMS = ("score", "cost", "rank", "drift", "retention", "feature_drift")


class LayerRow(AuditedLayer):
    seed: int

    def terms(self, names: Sequence[str] = TERMS) -> dict[str, float]:
        """Return those terms of V that were measured."""
        return {name: x for name in names if (x := getattr(self, f"v_{name}")) is not None}


class RiskResult(CellAnalysis):
    audited_layers: list[LayerRow]
    preference: Preference | None
    skipped_parts: dict[str, str]

    TABLES = (
        Columns(
            "audited_layers",
            LayerRow,
            f"{LAYER} roles seed depth score score_low score_high gain gain_low gain_high "
            "participation_ratio isotropy geometry_score cost sae_r2 pca_r2 sae_score pca_score "
            f"sae_score_change {' '.join(Monosemanticity.model_fields)} msfs_outcome msfs "
            f"msfs_chance transcoder_r2 ridge_r2 * {SCORED}",
            seeded="feature_drift v_feature_drift v",
        ),
    )


@dataclass(frozen=True)
class Measured:
    """All that is known of the cell. by_layer: the analyses of each entry of `layers`."""

    cell: ProbedCell
    geometry: GeometryResult
    cost: CostResult
    perturbation: PerturbationResult | Skipped
    transcoders: TranscodersResult
    by_layer: list[Analysis]

    def rows(
        self, sae: SaeResult, score: float | None, families: Mapping[str, NDArray]
    ) -> Iterator[LayerRow]:
        """Yield a layer's row for each seed, without V. score: on validation."""
        layer, test, x = sae.layer, self.cell.probes.test, self.cell.layer(sae.layer)
        asked = [a.asked for a in self.by_layer if isinstance(a, SaeResult) and a.layer == layer]
        low, high = test.intervals[layer] if test else (None, None)
        gain_low, gain_high = test.differences[layer][-1] if test else (None, None)
        moved = find([self.perturbation], PerturbationResult)
        effects = moved.means(layer) if moved else Corrupted()
        steering = find(self.by_layer, SteeringResult, layer)
        steered = steering.near_one() if steering else None
        ablation = find(self.by_layer, AblationResult, layer)
        drifts = find(self.by_layer, FeatureDriftResult, layer)
        retention = inner_retention(self.cell, x, families)
        for trained in sae.sae:
            seed, maps = trained.seed, self.transcoders.transcoders
            budget = ablation.of_all_classes(seed) if ablation else None
            onward = next((row for row in maps if (row.layer, row.seed) == (layer, seed)), None)
            own = [row for row in (drifts.feature_drift if drifts else ()) if row.seed == seed]
            yield LayerRow(
                **{name: getattr(effects, name) for name in Corrupted.model_fields},
                layer=layer,
                seed=seed,
                roles=[name for name in asked if not name.isdecimal()],
                depth=layer / self.cell.store.layers[-1],
                score=test.scores[layer] if test else None,
                score_low=low,
                score_high=high,
                gain=test.scores[layer] - test.scores[-1] if test else None,
                gain_low=gain_low,
                gain_high=gain_high,
                participation_ratio=self.geometry.participation_ratio[layer],
                isotropy=self.geometry.isotropy[layer],
                geometry_score=self.geometry.geometry_score[layer],
                cost=self.cost.cost[layer],
                sae_r2=trained.r2_held_out,
                pca_r2=trained.pca_r2_held_out,
                sae_score=trained.score,
                pca_score=trained.pca_score,
                sae_score_change=trained.gain,
                **vars(usual_ratio(sae.monosemantic, seed)),
                msfs_outcome=budget.outcome if budget else None,
                msfs=budget.msfs if budget else None,
                msfs_chance=budget.msfs_chance if budget else None,
                transcoder_r2=onward.r2_held_out if onward else None,
                ridge_r2=onward.ridge_r2_held_out if onward else None,
                feature_drift=mean(row.feature_drift for row in own),
                feature_drift_chance=mean(row.feature_drift_chance for row in own),
                corrupted_clips=next((r.clips for r in moved.at(layer)), 0) if moved else None,
                steered_clips=steered.clips if steered else None,
                steering_strength=steered.strength if steered else None,
                hit_rate=steered.hit_rate if steered else None,
                hit_rate_chance=steered.hit_rate_chance if steered else None,
                collateral=steered.collateral if steered else None,
                collateral_chance=steered.collateral_chance if steered else None,
                v_score=score,
                v_cost=self.cost.cost[layer],
                v_rank=self.geometry.participation_ratio[layer] / x.shape[1],
                v_drift=moved.sample_drift_by_layer[layer] if moved else None,
                v_feature_drift=drifts.sample_drift_by_seed[str(seed)] if drifts else None,
                v_retention=retention,
                v=None,
            )


@steady_fits()
def risk(measured: Measured, descriptors: StrPath, weights: dict[str, float]) -> RiskResult:
    cell, skipped = measured.cell, _skipped(measured.by_layer)
    if not (saes := sorted(of_kind(measured.by_layer, SaeResult), key=lambda one: one.layer)):
        raise NotApplicable(next(iter(skipped.values()), "The config lists no layers to audit."))
    if cell.labels.values is not None:
        skipped |= dict.fromkeys(OF_CLASSES, cell.task.without_classes)
    scores = validation_scores(cell, [one.layer for one in saes])
    families, preference = families_of(cell, descriptors), None
    rows = [row for one in saes for row in measured.rows(one, scores.get(one.layer), families)]
    if scores:
        usable = [name for name in TERMS if all(name in row.terms() for row in rows)]
        rows = [row.replace(v=risk_utility(row.terms(usable), weights)) for row in rows]
        preference = _preference(rows, usable, weights)
    else:
        skipped["V"] = cell.task.without_probes or "There are too few labels for validation scores."
    return RiskResult(
        audited_layers=rows,
        preference=preference,
        skipped_parts=skipped,
        protocol=cell.probes.settings.protocol,  # that of the scores
        **cell.probes.made(weights=weights),
    )


def _skipped(by_layer: Sequence[Analysis]) -> dict[str, str]:
    """A layer without an SAE is one that the encoder lacks, which is said once."""
    found: dict[str, str] = {}
    for asked, parts in groups(by_layer, lambda one: one.asked).items():
        reasons = {one.analysis: one.skipped for one in parts if one.skipped}
        found |= {f"layer {asked}": reasons["sae"]} if "sae" in reasons else reasons
    return found


def _preference(rows: list[LayerRow], usable: list[str], weights: dict[str, float]) -> Preference:
    means = {
        layer: {name: float(np.mean([row.terms()[name] for row in own])) for name in usable}
        for layer, own in groups(rows, lambda row: row.layer).items()
    }
    by_v, by_score, sentence = prefer(means, weights)
    if lacking := [name for name, weight in weights.items() if weight and name not in usable]:
        sentence += f" V leaves out what could not be measured: {', '.join(lacking)}."
    return Preference(by_v=by_v, by_score=by_score, sentence=sentence, weights=weights)


def validation_scores(cell: ProbedCell, layers: Sequence[int]) -> dict[int, float]:
    validation, how = cell.probes.validation, cell.probes.settings
    if cell.protocol != "paper":
        return {layer: validation.scores[layer] for layer in layers} if validation else {}
    # That protocol validates on the test clips, so cross-validate inside train.
    inside = design(replace(cell.labels, classes=np.where(cell.train, cell.labels.classes, -1)))
    probing = Probing(how.c, how.folds, how.resamples, how.seed)
    found = probing.run(cell, inside, lambda n: cell.layer(layers[n]), len(layers)).validation
    return dict(zip(layers, found.scores, strict=True)) if found else {}


def inner_retention(cell: ProbedCell, x: NDArray, families: Mapping[str, NDArray]) -> float | None:
    """Return the mean retention of the families, on groups that are held out of train."""
    units = np.unique(cell.labels.units[cell.train])
    held = np.isin(cell.labels.units, cell.sample(units, round(HELD_SHARE * len(units))))
    found = retained(cell, x, families, cell.train & ~held, cell.train & held).values()
    kept = [max(r2, 0.0) for r2 in found if r2 is not None]
    return float(np.mean(kept)) if kept else None

"""What a cell's record says of its audit."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from atlas.analyses.contest import widened
from atlas.analyses.regimes import Regime
from atlas.audit_record import Audit, DigestResult, LayerMeans, WorstCorruption
from atlas.checks.audit import lossy_saes, mixture_not_converged
from atlas.files import Json, StrPath
from atlas.results import Analysis, Comparison, Warned, find, of_kind
from atlas.stages.baseline import BaselineResult
from atlas.stages.cost import CostResult
from atlas.stages.frame_features import FrameFeaturesResult
from atlas.stages.mixture import MixtureResult
from atlas.stages.perturbation import PerturbationResult, PerturbationRow
from atlas.stages.probes import ProbesResult
from atlas.stages.regime import RegimeResult
from atlas.stages.retention import RetentionResult
from atlas.stages.risk import LayerRow, RiskResult
from atlas.stages.robustness import RobustnessResult
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.cells import Dataset
from atlas.stages.shared.seeds import spread
from atlas.stages.transcoders import TranscodersResult
from atlas.stages.transfer import TransferResult

NOT_POOLED = "It pools this encoder's datasets of another task, whose scores have another scale."


def digest(
    encoder: str,
    dataset: str,
    clips: StrPath,
    probes: ProbesResult,
    selection: SelectionResult,
    cost: CostResult,
    analyses: list[Analysis],
) -> DigestResult:
    """The analyses across the grid may be left out."""
    apart = [one.analysis for one in of_kind(analyses, Comparison) if dataset in one.left_out]
    analyses = [one for one in analyses if one.analysis not in apart]
    layer, risk = selection.selected_layer, find(analyses, RiskResult)
    baseline, mixture = find(analyses, BaselineResult), find(analyses, MixtureResult)
    retention, regime = find(analyses, RetentionResult), find(analyses, RegimeResult)
    transfer, robustness = find(analyses, TransferResult), find(analyses, RobustnessResult)
    transcoders = find(analyses, TranscodersResult)
    mixtures = {row.readout: row for row in mixture.mixture} if mixture else {}
    ranks = {r.encoder: r.relative_robustness for r in robustness.robustness} if robustness else {}
    kept = retention.retention if retention else []
    elsewhere = transfer.transfer if transfer else []
    audit = Audit(
        cost=cost.cost[layer],
        time_share=cost.time_share[layer],
        baseline_score=baseline.combined if baseline else None,
        prefix_mixture_score=mixtures["prefix"].score if mixtures else None,
        full_mixture_score=mixtures["full"].score if mixtures else None,
        retention={row.family: row.r2 for row in kept if row.layer == layer},
        regime=regime.regimes[0].regime if regime else None,
        predicted_regime=regime.regimes[0].predicted_regime if regime else None,
        transfer={row.dataset: row.gain for row in elsewhere if row.source == dataset},
        best_transition=transcoders.best_transition if transcoders else None,
        relative_robustness=ranks.get(encoder),
        layers=list(layer_means(risk.audited_layers)) if risk else [],
        preference=risk.preference if risk else None,
        skipped={one.analysis: one.skipped for one in analyses if one.skipped}
        | dict.fromkeys(apart, NOT_POOLED)
        | (risk.skipped_parts if risk else {}),
    )
    data, moved = Dataset(clips), find(analyses, PerturbationResult)
    if baseline and baseline.predictions and probes.test:
        audit = audit.replace(**_over_descriptors(data, probes, selection, baseline))
    if moved and (rows := moved.at(layer)):
        audit = audit.replace(worst_corruption=worst_of(rows, moved.units))
    if frames := find(analyses, FrameFeaturesResult, layer):
        sae = frames.sae
        audit = audit.replace(frame_sae_r2=sae.r2_held_out, frame_pca_r2=sae.pca_r2_held_out)
    if regime:
        audit = audit.replace(**_uncertainty(regime.regimes[0]))
    warnings = mixture_not_converged({name: row.converged for name, row in mixtures.items()})
    return DigestResult(
        audit=audit, **Warned.of(warnings + lossy_saes(audit.layers)), **selection.made()
    )


def _over_descriptors(
    data: Dataset, probes: ProbesResult, selection: SelectionResult, baseline: BaselineResult
) -> Json:
    scorer = data.scorer(probes.settings)
    answers = scorer.follow(np.array(probes.predictions), selection.layers_by_round)
    (found,) = scorer.outcomes([answers], np.array(baseline.predictions))
    return {
        "baseline_gain": found.gain,
        "baseline_gain_interval": [found.gain_low, found.gain_high],
    }


def worst_of(rows: Sequence[PerturbationRow], units: int) -> WorstCorruption:
    """rows: of one layer. units: the groups of its scored clips, or the clips if they have none."""
    worst = max(rows, key=lambda row: (row.drop or 0, row.centred_drift or 0))
    ends, sure, close = None, False, []
    if worst.drop is not None and worst.drop_low is not None and worst.drop_high is not None:
        ends, freedom = [worst.drop_low, worst.drop_high], (units - 1 or worst.clips - 1 or 1)
        sure = widened(worst.drop, ends, len(rows), freedom)[0] > 0
        others = sorted((row for row in rows if row is not worst), key=lambda row: -(row.drop or 0))
        close = [row.name for row in others if (row.drop or 0) >= worst.drop_low]
    return WorstCorruption(
        **worst.model_dump(include={*WorstCorruption.model_fields}),
        name=worst.name,
        tried=len(rows),
        drop_interval=ends,
        beyond_noise=sure,
        close=close,
    )


def _uncertainty(found: Regime) -> Json:
    fields: Json = {name: getattr(found, name) for name in ("regime_settled", "regimes_allowed")}
    for name in ("r_participation", "r_isotropy"):
        r, *ends = (getattr(found, name + end) for end in ("", "_low", "_high"))
        fields |= {name: r, f"{name}_interval": None if None in ends else ends}
    return fields


def layer_means(rows: Sequence[LayerRow]) -> Iterator[LayerMeans]:
    table = pd.DataFrame([row.as_dict() for row in rows], dtype=object).drop(columns="seed")
    for _, seeds in table.groupby("layer", sort=False):
        first = seeds.iloc[0].to_dict()
        varied = [name for name in first if any(x != first[name] for x in seeds[name])]
        words = [name for name in varied if isinstance(first[name], str)]
        first |= {name: " or ".join(sorted(set(seeds[name]))) for name in words}
        found = list(spread(seeds, [name for name in varied if name not in words]))
        first |= {one.measure: one.mean for one in found}
        yield LayerMeans(**first, seeds=len(seeds), sd={one.measure: one.sd for one in found})

"""The figures of an audit at the selected layer, a line each. glossary.py has their terms."""

from collections import defaultdict
from collections.abc import Iterator

from atlas.audit_record import Audit, LayerMeans
from atlas.record import Record
from atlas.report.rows import with_interval


def details(record: Record) -> Iterator[str]:
    if not (audit := record.audit):
        return
    layer = record.selected_layer
    yield (
        f"Cost: a cut at layer {layer} keeps {audit.cost:.0%} of the operations, and "
        f"{audit.time_share:.0%} of the measured time."
    )
    if audit.baseline_score is not None and record.score is not None:
        yield (
            f"Classical descriptors score {audit.baseline_score:z.2f} on test, and the layer "
            f"{record.score:z.2f}."
        )
    if kept := [f"{name} {r2:z.2f}" for name, r2 in audit.retention.items() if r2 is not None]:
        yield f"What layer {layer} retains of the descriptors (R²): {', '.join(kept)}."
    if audit.full_mixture_score is not None:
        yield (
            f"A mixture of the layers up to it scores {audit.prefix_mixture_score:.2f}, and "
            f"one of all layers {audit.full_mixture_score:.2f} (the layer {record.score:z.2f})."
        )
    yield from _regime(audit)
    if gains := [f"{name} {gain:+z.2f}" for name, gain in audit.transfer.items()]:
        yield f"Gain of layer {layer} over the final layer on other datasets: {', '.join(gains)}."
    sampled = audit.worst_corruption.sampled if audit.worst_corruption else ""
    for row in audit.layers:
        yield from _layer_details(row, sampled) if row.layer == layer else ()
    if audit.frame_sae_r2 is not None and audit.frame_pca_r2 is not None:
        yield (
            f"A sparse autoencoder of its frames rebuilds held-out ones with R² "
            f"{audit.frame_sae_r2:z.2f} (PCA {audit.frame_pca_r2:z.2f})."
        )
    yield from _corruptions(audit, layer)
    if audit.preference:
        yield audit.preference.sentence
    by_reason = defaultdict(list)
    for analysis, reason in audit.skipped.items():
        by_reason[reason].append(analysis)
    for reason, analyses in by_reason.items():
        yield f"Skipped {', '.join(analyses)}. {reason}"


def _regime(audit: Audit) -> Iterator[str]:
    if not (regime := audit.regime):
        return
    text = f"Regime {regime}, over this encoder's datasets."
    if not audit.regime_settled:
        others = " or ".join(name for name in audit.regimes_allowed or () if name != regime)
        text = f"Regime not settled: the estimate is {regime}"
        text += f", but the 95% intervals also allow {others}." if others else "."
    if audit.r_participation_interval and audit.r_isotropy_interval:
        ratio = with_interval(audit.r_participation, *audit.r_participation_interval, form="z.2f")
        isotropy = with_interval(audit.r_isotropy, *audit.r_isotropy_interval, form="z.2f")
        text += (
            f" The score's correlation is {ratio} with the participation ratio, and {isotropy} "
            "with isotropy."
        )
    if predicted := audit.predicted_regime:
        text += f" Its family's objective predicts {predicted}."
    yield text


def _corruptions(audit: Audit, layer: int) -> Iterator[str]:
    """The mean is never given without the worst, which it would hide."""
    if not ((worst := audit.worst_corruption) and worst.drop_interval):
        return
    drop = with_interval(worst.drop, *worst.drop_interval, form="z.2f")
    text = f"The worst corruption, {worst.name}, costs the layer {drop} of score{worst.sampled}."
    for row in (row for row in audit.layers if row.layer == layer and worst.tried > 1):
        text += f" The mean of all {worst.tried} is {row.drop:z.2f}."
    yield text


def _layer_details(row: LayerMeans, sampled: str = "") -> Iterator[str]:
    """Give each line whose figures all exist. sampled: the words for the corrupted clips."""

    def line(text: str, *figures: object) -> list[str]:
        return [] if None in figures else [text.format(*figures)]

    by_chance = "not reached" if row.msfs_chance is None else f"{row.msfs_chance:.4g}"
    sae = (
        "A sparse autoencoder (SAE) rebuilds layer {}'s vectors of held-out clips with R² {:z.2f} "
        "(PCA {:z.2f})."
    )
    yield from line(sae, row.layer, row.sae_r2, row.pca_r2)
    transcoder = "A transcoder predicts the next layer with R² {:z.2f} (ridge regression {:z.2f})."
    yield from line(transcoder, row.transcoder_r2, row.ridge_r2)
    pure = (
        "{:.0%} of the SAE's features keep to one class on train (an untrained dictionary {:.0%}, "
        "shuffled labels {:.0%})."
    )
    controls = row.monosemantic_ratio_untrained, row.monosemantic_ratio_chance
    yield from line(pure, row.monosemantic_ratio, *controls)
    untrained = row.held_out_purity_untrained
    beside = "" if untrained is None else f" (untrained {untrained:.0%})"
    held = "Of those {:,.0f}, {:,.0f} fire on test clips, where {:,.0f} stay pure: {:.0%}{}."
    counts = row.pure_features, row.pure_tested, row.pure_kept
    yield from line(held, *counts, row.held_out_purity, beside)
    msfs = "The minimum sufficient feature set (MSFS)"
    yield from line(msfs + " has {:.4g} features (chance: {}).", row.msfs, by_chance) or line(
        msfs + " has no size to report ({}).", row.msfs_outcome
    )
    drift = "Under corruption, a clip's active SAE features drift by {:.2f}{} (chance {:.2f})."
    yield from line(drift, row.feature_drift, sampled, row.feature_drift_chance)
    hits = "Steering at strength {:g} hits its target for {:.0%} of {} (chance {:.0%})."
    clips = f"{row.steered_clips:,} test clips" if row.steered_clips else "clips"
    yield from line(hits, row.steering_strength, row.hit_rate, clips, row.hit_rate_chance)
    price = "That changes {:.0%} of bystander clips (chance {:.0%})."
    yield from line(price, row.collateral, row.collateral_chance)

"""What an audit found about the selected layer, a line each."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from atlas.files import Json

REGIMES = {
    "R1": "layers that use more axes score higher",
    "R2": "the score neither rises much with the axes in use, nor falls with isotropy",
    "R3": "less isotropic layers score higher",
}


def findings(record: Json) -> Iterator[str]:
    audit, layer = record["audit"], record["selected_layer"]
    yield (
        f"Cost: a cut at layer {layer} keeps {audit['cost']:.0%} of the operations, and "
        f"{audit['time_share']:.0%} of the measured time."
    )
    if audit["baseline_score"] is not None:
        verdict = (
            ", so the encoder is no better" if audit["baseline_score"] >= record["score"] else ""
        )
        yield f"Classical descriptors score {audit['baseline_score']:.2f} on test{verdict}."
    if kept := [f"{name} {r2:z.2f}" for name, r2 in audit["retention"].items() if r2 is not None]:
        yield f"What layer {layer} retains of the descriptors (R²): {', '.join(kept)}."
    if audit["full_mixture_score"] is not None:
        yield (
            f"A mixture of the layers up to it scores {audit['prefix_mixture_score']:.2f}, and "
            f"one of all layers {audit['full_mixture_score']:.2f}."
        )
    if regime := audit["regime"]:
        predicted = audit["predicted_regime"]
        expected = f" Its family's objective predicts {predicted}." if predicted else ""
        yield f"Regime {regime}: over this encoder's datasets, {REGIMES[regime]}.{expected}"
    if gains := [f"{name} {gain:+z.2f}" for name, gain in audit["transfer"].items()]:
        yield f"Gain of layer {layer} over the final layer on other datasets: {', '.join(gains)}."
    for row in audit["layers"]:
        yield from _layer_findings(row) if row["layer"] == layer else ()
    if audit["preference"]:
        yield audit["preference"]["sentence"]
    by_reason = defaultdict(list)
    for analysis, reason in audit["skipped"].items():
        by_reason[reason].append(analysis)
    for reason, analyses in by_reason.items():
        yield f"Skipped {', '.join(analyses)}. {reason}"


def _layer_findings(row: Json) -> Iterator[str]:
    """Give each line whose figures all exist. The tables have the rest."""
    lines = [
        "On held-out clips, an SAE of layer {layer} has R² {sae_r2:z.2f} (PCA {pca_r2:z.2f}).",
        "A transcoder to the next layer has R² {transcoder_r2:z.2f} (ridge {ridge_r2:z.2f}).",
        "{monosemantic_ratio:.0%} of the SAE's features keep to one class (chance "
        "{monosemantic_ratio_chance:.0%}).",
        "Its minimum sufficient feature set has {msfs:.4g} features (chance: {by_chance}).",
        "It has no minimum sufficient feature set to report ({no_set}).",
        "Corruptions cost the layer {drop:z.2f} of score on average (chance {drop_chance:z.2f}).",
        "Its active features drift by {feature_drift:.2f} (chance {feature_drift_chance:.2f}).",
        "Steering at strength {steering_strength:g} hits its target for {hit_rate:.0%} of clips "
        "(chance {hit_rate_chance:.0%}).",
        "That changes {collateral:.0%} of bystander clips (chance {collateral_chance:.0%}).",
    ]
    known = {key: value for key, value in row.items() if value is not None}
    known["by_chance"] = f"{known['msfs_chance']:.4g}" if "msfs_chance" in known else "not reached"
    if "msfs" not in known and "msfs_outcome" in known:
        known["no_set"] = known["msfs_outcome"]
    for line in lines:
        with suppress(KeyError):
            yield line.format_map(known)

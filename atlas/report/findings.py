"""What an audit found about the selected layer, a line each."""

from collections import defaultdict
from collections.abc import Iterator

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
    by_reason = defaultdict(list)
    for analysis, reason in audit["skipped"].items():
        by_reason[reason].append(analysis)
    for reason, analyses in by_reason.items():
        yield f"Skipped {', '.join(analyses)}. {reason}"

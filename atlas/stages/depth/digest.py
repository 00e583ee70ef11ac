"""What a cell's record says of its audit."""

from atlas.files import Json, StrPath, read_json
from atlas.stages.audit import LOST
from atlas.stages.audit.seeds import layer_means
from atlas.stages.depth import made_from

LOSSY = 0.15  # of score


def digest(*, selection: StrPath, cost: StrPath, **analyses: StrPath) -> Json:
    """The analyses across the grid may be left out."""
    chosen, costs = read_json(selection), read_json(cost)
    found = {name: read_json(path) for name, path in analyses.items()}
    layer = chosen["selected_layer"]

    def rows(analysis: str, table: str) -> list[Json]:
        return found.get(analysis, {}).get(table, [])

    baseline = {row["family"]: row["score"] for row in rows("baseline", "baseline")}
    mixtures = {row["readout"]: row for row in rows("mixture", "mixture")}
    regime = next(iter(rows("regime", "regimes")), {})
    audit = {
        "cost": costs["cost"][layer],
        "time_share": costs["time_share"][layer],
        "baseline_score": baseline.get("combined"),
        "prefix_mixture_score": mixtures.get("prefix", {}).get("score"),
        "full_mixture_score": mixtures.get("full", {}).get("score"),
        "retention": {
            row["family"]: row["r2"]
            for row in rows("retention", "retention")
            if row["layer"] == layer
        },
        "regime": regime.get("regime"),
        "predicted_regime": regime.get("predicted_regime"),
        "transfer": {
            row["dataset"]: row["gain"]
            for row in rows("transfer", "transfer")
            if row["source"] == found["cka"]["dataset"]
        },
        "best_transition": found["transcoders"]["best_transition"],
        "relative_robustness": next(
            (
                row["relative_robustness"]
                for row in rows("robustness", "robustness")
                if row["encoder"] == found["cka"]["encoder"]
            ),
            None,
        ),
        "layers": layer_means(rows("risk", "audited_layers")),
        "preference": found["risk"].get("preference"),
        "skipped": {
            name: content["skipped"] for name, content in found.items() if content["skipped"]
        }
        | found["risk"].get("skipped_parts", {}),
    }
    warnings = [
        f"The {name} mixture did not converge. Try a smaller probe.c."
        for name, row in mixtures.items()
        if row["converged"] is False
    ]
    warnings += lossy_saes(audit["layers"])
    return {"audit": audit, "warnings": warnings, **made_from(chosen)}


def lossy_saes(layers: list[Json]) -> list[str]:
    """A weak layer can lose half of its score, and still less than LOSSY."""
    return [
        f"The SAE of layer {row['layer']} loses much of what the probe reads: on reconstructions "
        f"the score falls by {-change:.2f}. Its ablations say little about the layer."
        for row in layers
        if (change := row["sae_score_change"] or 0) < -LOSSY or LOST in (row["msfs_outcome"] or "")
    ]

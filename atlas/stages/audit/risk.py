"""The full record of each audited layer, and the layer that the risk-aware utility prefers."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from atlas.analyses.features import USUAL_THRESHOLD
from atlas.analyses.probes import steady_fits
from atlas.analyses.risk import prefer, risk_utility
from atlas.files import Files, Json, StrPath, read_json
from atlas.report.rows import mean, one
from atlas.stages.audit.robustness import over_corruptions
from atlas.stages.audit.subject import Subject
from atlas.stages.audit.terms import inner_retention, validation_scores
from atlas.stages.depth import NotApplicable
from atlas.stages.descriptors import read_descriptors


@steady_fits()
def risk(
    *,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    geometry: StrPath,
    cost: StrPath,
    descriptors: StrPath,
    perturbation: StrPath,
    transcoders: StrPath,
    sae: Files,
    ablation: Files,
    feature_drift: Files,
    steering: Files,
    weights: dict[str, float],
) -> Json:
    """The lists have one file for each entry of the config's `layers`, in the same order."""
    subject, shape, costs = Subject(store, clips, probes), read_json(geometry), read_json(cost)
    corrupted, routes = read_json(perturbation), read_json(transcoders)["transcoders"]
    found, skipped = {}, {}
    roles: dict[int, list[str]] = defaultdict(list)
    for paths in zip(sae, ablation, feature_drift, steering, strict=True):
        parts = {content["analysis"]: content for content in map(read_json, paths)}
        first = parts["sae"]
        if first["skipped"]:
            skipped[f"layer {first['asked']}"] = first["skipped"]
            continue
        skipped |= {name: part["skipped"] for name, part in parts.items() if part["skipped"]}
        found[first["layer"]] = parts
        roles[first["layer"]] += [] if first["asked"].isdecimal() else [first["asked"]]
    if not found:
        raise NotApplicable(next(iter(skipped.values()), "The config lists no layers to audit."))
    scores = validation_scores(subject, sorted(found))
    families = {name: x[subject.order] for name, x in read_descriptors(descriptors).items()}
    rows, test = [], subject.probed["test"]
    terms: dict[int, list[Json]] = {}  # for each seed
    for layer, parts in sorted(found.items()):
        x = subject.layer(layer)
        row = {"layer": layer, "roles": roles[layer], "depth": layer / subject.store.layers[-1]}
        row |= _scores(test, layer) | {"cost": costs["cost"][layer]}
        row |= {k: shape[k][layer] for k in ("participation_ratio", "isotropy", "geometry_score")}
        means = over_corruptions(corrupted.get("perturbation", []), layer)
        row |= {key: value for key, value in means.items() if "score" not in key}
        row |= _steering(parts["steering"].get("steering", []))
        own = {
            "score": scores and scores[layer],
            "cost": row["cost"],
            "rank": row["participation_ratio"] / x.shape[1],
            "drift": None if corrupted["skipped"] else corrupted["sample_drift_by_layer"][layer],
            "retention": inner_retention(subject, x, families),
        }
        terms[layer] = []
        for trained in parts["sae"]["sae"]:
            seed = trained["seed"]
            drift = parts["feature_drift"].get("sample_drift_by_seed", {}).get(str(seed))
            terms[layer].append(own | {"feature_drift": drift})
            route = one(routes, layer=layer, seed=seed)
            rows.append(row | {"seed": seed} | _features(parts, trained, route))
    every = [own for by_seed in terms.values() for own in by_seed]
    usable = [name for name in every[0] if all(own[name] is not None for own in every)]
    for row, own in zip(rows, every, strict=True):
        row |= {f"v_{name}": value for name, value in own.items()}
        row["v"] = risk_utility({name: own[name] for name in usable}, weights) if scores else None
    if not scores:
        skipped["V"] = "There are too few class labels for validation scores."
    return {
        "audited_layers": rows,
        "preference": _preference(terms, usable, weights) if scores else None,
        "skipped_parts": skipped,
        **subject.made(weights=weights),
        "protocol": subject.probed["settings"]["protocol"],  # that of the scores
    }


def _preference(terms: dict[int, list[Json]], usable: list[str], weights: Json) -> Json:
    means = {
        layer: {name: float(np.mean([own[name] for own in by_seed])) for name in usable}
        for layer, by_seed in terms.items()
    }
    by_v, by_score, sentence = prefer(means, weights)
    if lacking := [name for name, weight in weights.items() if weight and name not in usable]:
        sentence += f" V leaves out what could not be measured: {', '.join(lacking)}."
    return {"by_v": by_v, "by_score": by_score, "sentence": sentence, "weights": weights}


def _scores(test: Json | None, layer: int) -> Json:
    names = ("score", "score_low", "score_high", "gain", "gain_low", "gain_high")
    if not test:
        return dict.fromkeys(names)
    score, gain = test["scores"][layer], test["scores"][layer] - test["scores"][-1]
    values = score, *test["intervals"][layer], gain, *test["differences"][layer][-1]
    return dict(zip(names, values, strict=True))


def _steering(rows: Sequence[Json]) -> Json:
    """Take the strength nearest to 1. The best one would be a choice made on test."""
    row = min(rows[1:], key=lambda row: abs(row["strength"] - 1), default={})
    names = ("hit_rate", "hit_rate_chance", "collateral", "collateral_chance")
    return {"steering_strength": row.get("strength")} | {name: row.get(name) for name in names}


def _features(parts: dict[str, Json], trained: Json, route: Json) -> Json:
    seed = trained["seed"]
    ratios = one(parts["sae"]["monosemantic"], seed=seed, threshold=USUAL_THRESHOLD)
    budget = one(parts["ablation"].get("msfs", []), seed=seed, **{"class": None})
    drifts = [row for row in parts["feature_drift"].get("feature_drift", []) if row["seed"] == seed]
    return {
        "sae_r2": trained["r2_held_out"],
        "pca_r2": trained["pca_r2_held_out"],
        "sae_score": trained.get("score"),
        "pca_score": trained.get("pca_score"),
        "sae_score_change": trained.get("gain"),
        "monosemantic_ratio": ratios.get("ratio"),
        "monosemantic_ratio_chance": ratios.get("ratio_chance"),
        "msfs_outcome": budget.get("outcome"),
        "msfs": budget.get("msfs"),
        "msfs_chance": budget.get("msfs_chance"),
        "transcoder_r2": route.get("r2_held_out"),
        "ridge_r2": route.get("ridge_r2_held_out"),
        "feature_drift": mean(drifts, "feature_drift"),
        "feature_drift_chance": mean(drifts, "feature_drift_chance"),
    }

"""What the feature browser shows of a cell's SAEs."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from atlas.analyses.chance import shuffled
from atlas.analyses.features import TOP_CLIPS, class_shares, entropy_bits, support, top_clips
from atlas.files import Json, StrPath, read_json
from atlas.stages.audit.subject import Subject
from atlas.stages.depth import NotApplicable
from atlas.stores.saes import load_sae

TOP_CLASSES = 8


def catalogue(
    *,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    sae: Sequence[StrPath],
    saes: Sequence[StrPath],
) -> Json:
    """sae and saes: the metrics and the weights of each entry of the config's `layers`."""
    subject, layers = Subject(store, clips, probes), {}
    for content, folder in zip(map(read_json, sae), saes, strict=True):
        if content["skipped"] or (layer := content["layer"]) in layers:
            continue
        seed, least = content["sae"][0]["seed"], content["settings"]["min_support"]
        features = _features(subject, load_sae(folder, seed).encode(subject.layer(layer)))
        # Those that fire often enough to be judged come first, and of them the most selective.
        features.sort(key=lambda f: (f["support"] < least, _or_last(f["entropy"]), -f["support"]))
        layers[layer] = {"layer": layer, "seed": seed, "min_support": least, "features": features}
    if not layers:
        raise NotApplicable("No SAE was trained.")
    return {"classes": subject.class_names, "layers": list(layers.values()), **subject.made()}


def _or_last(entropy: float | None) -> float:
    return np.inf if entropy is None else entropy


def _features(subject: Subject, codes: csr_array) -> list[Json]:
    """Describe each feature that fires on train. Only labelled clips, if any, are its support."""
    train, classes = codes[subject.train], subject.classes[subject.train]
    mixed, rng = classes.copy(), np.random.default_rng(subject.seed)
    if (known := classes >= 0).any():
        mixed[known] = shuffled(classes[known], subject.labels.units[subject.train][known], rng)
    shares, counts = class_shares(train, classes), support(train).tolist()
    supports = support(train[known]).tolist() if known.any() else counts
    entropies = {"entropy": shares, "entropy_chance": class_shares(train, mixed)}
    bits = {key: entropy_bits(values).round(6).tolist() for key, values in entropies.items()}
    features = []
    for feature, rows in enumerate(top_clips(codes, TOP_CLIPS)):
        if not (count := counts[feature]):
            continue
        leading = np.argsort(-shares[feature], kind="stable")[:TOP_CLASSES]
        leading = leading[shares[feature, leading] > 0]
        features.append(
            {"feature": feature, "clips": count, "rate": round(count / len(classes), 9)}
            | {"support": supports[feature]}
            | {key: values[feature] if len(leading) else None for key, values in bits.items()}
            | {"classes": leading.tolist(), "shares": shares[feature, leading].round(6).tolist()}
            | {"top_clips": [subject.clip_ids[subject.order[row]] for row in rows]}
        )
    return features

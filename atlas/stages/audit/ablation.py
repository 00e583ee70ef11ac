"""How few of a layer's sparse features carry the task, and each class."""

from dataclasses import asdict

import numpy as np

from atlas.analyses.ablation import Ablator
from atlas.analyses.probes import steady_fits
from atlas.files import Json, StrPath
from atlas.stages.audit import LOST, resolve
from atlas.stages.audit.subject import Subject
from atlas.stores.saes import load_sae, saved_seeds


@steady_fits()
def ablation(
    *,
    layer: str,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    selection: StrPath,
    saes: StrPath,
    drop: float,
    max_features: int,
) -> Json:
    number, subject = resolve(layer, selection), Subject(store, clips, probes)
    subject.need_scores()
    x, classes, fitted, tested = (
        subject.layer(number),
        subject.classes,
        subject.fitted,
        subject.tested,
    )
    probe, sets, curves = subject.probe(x), [], []
    right = probe.predict(x[tested]) == classes[tested]
    for seed in saved_seeds(saes):
        ablator = Ablator(load_sae(saes, seed), probe, x[fitted], classes[fitted])
        test = ablator.coded(x[tested], classes[tested])
        for target in (None, *np.unique(classes[tested]).tolist()):
            found = asdict(ablator.ablate(test, target, drop, max_features, subject.seed))
            about = {"seed": seed, "class": None if target is None else subject.class_names[target]}
            curves += [about | point for point in found.pop("curve")]
            del found["target"]
            whole = float(np.mean(right if target is None else right[classes[tested] == target]))
            sets.append(about | found | {"layer_recall": whole} | _outcome(found, whole, drop))
    made = subject.made(drop=drop, max_features=max_features)
    return {"layer": number, "msfs": sets, "ablation": curves, **made}


def _outcome(found: Json, layer_recall: float, drop: float) -> Json:
    """If the SAE alone has caused the drop, a small set would only describe its errors."""
    if found["recall"] > (1 - drop) * layer_recall and layer_recall:
        return {"outcome": "not reached" if found["msfs"] is None else "reached"}
    outcome = LOST if layer_recall else "no clip was right"
    return {"outcome": outcome, "msfs": None, "msfs_chance": None, "features": []}

"""The terms of V that other stages measure on test clips, measured again without them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.probes import probe_layers
from atlas.analyses.protocols import design
from atlas.analyses.retention import retention
from atlas.stages.audit.subject import Subject

HELD_SHARE = 0.25  # of train's groups, for retention


def validation_scores(subject: Subject, layers: Sequence[int]) -> dict[int, float] | None:
    validation, how = subject.probed["validation"], subject.probed["settings"]
    if subject.protocol != "paper":
        return validation and {layer: validation["scores"][layer] for layer in layers}
    # That protocol validates on the test clips, so cross-validate inside train.
    inside = replace(subject.labels, classes=np.where(subject.train, subject.classes, -1))
    found = probe_layers(
        lambda place: subject.layer(layers[place]),
        len(layers),
        design(inside),
        metric=subject.judge.metric,
        **{key: how[key] for key in ("c", "folds", "resamples", "seed")},
    ).validation
    return dict(zip(layers, found.scores, strict=True)) if found else None


def inner_retention(subject: Subject, x: NDArray, families: Mapping[str, NDArray]) -> float | None:
    """Return the mean retention of the families, on groups that are held out of train."""
    units = subject.labels.units
    groups = np.unique(units[subject.train])
    held = np.isin(units, subject.sample(groups, round(HELD_SHARE * len(groups)))) & subject.train
    fit = subject.train & ~held
    fitted, tested = ({name: y[rows] for name, y in families.items()} for rows in (fit, held))
    found = retention(x[fit], fitted, x[held], tested, units[fit]).values()
    kept = [max(r2, 0.0) for r2 in found if r2 is not None]
    return float(np.mean(kept)) if kept else None

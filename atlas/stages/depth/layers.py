"""What each layer of one cell is like: similarity, separability and descriptors."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from atlas.analyses import retention as ridge
from atlas.analyses import similarity
from atlas.analyses.separability import measure_separability, proxy_units
from atlas.files import Json, StrPath, read_json
from atlas.stages.arrays import Cell
from atlas.stages.depth import NotApplicable, made_from, strict
from atlas.stages.descriptors import read_descriptors


def sampled_layers(cell: Cell, max_clips: int, seed: int) -> Iterator[NDArray]:
    """Yield each layer for a sample of train, which is the same for every encoder."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(cell.train))[:max_clips]
    if len(rows) < similarity.FEWEST_CLIPS:
        raise NotApplicable(f"CKA needs {similarity.FEWEST_CLIPS} clips in train.")
    return (cell.layer(layer)[rows] for layer in cell.store.layers)


def cka(*, store: StrPath, clips: StrPath, max_clips: int, seed: int) -> Json:
    cell = Cell(store, clips)
    matrix = similarity.cka(sampled_layers(cell, max_clips, seed))
    return {
        "clips": min(int(cell.train.sum()), max_clips),
        "matrix": strict(matrix),
        "velocity_by_layer": strict(similarity.velocity(matrix)),
        **made_from(cell.store.attrs, max_clips=max_clips, seed=seed),
    }


def separability(
    *,
    store: StrPath,
    clips: StrPath,
    geometry: StrPath,
    probes: StrPath,
    ridge: float,
    units: int,
    seed: int,
) -> Json:
    cell, probed, shape = Cell(store, clips), read_json(probes), read_json(geometry)
    classes, targets = cell.labels.classes[cell.train], cell.targets[cell.train]
    if not (classes >= 0).any():
        raise NotApplicable("The dataset has no class labels.")
    proxy = len(set(targets) - {-1}) < 2
    if proxy:
        targets = proxy_units(cell.layer(cell.store.layers[-1])[cell.train], units, seed)
    groups = cell.labels.units[cell.train]
    found = measure_separability(cell.train_layers(), classes, targets, ridge, seed, groups)
    about = {"alignment_is_proxy": proxy, "targets": len(set(targets) - {-1})}
    rows = [asdict(row) | about for row in found]
    measures = {key: shape[key] for key in ("participation_ratio", "isotropy", "concentration")}
    measures["geometry_score"] = shape["geometry_score"]
    measures["fisher"] = [row.fisher for row in found]
    measures["alignment_proxy" if proxy else "alignment"] = [row.alignment for row in found]
    correlations = [
        {"measure": key, "r": similarity.correlation(values, probed["test"]["scores"])}
        for key, values in measures.items()
        if probed["test"]
    ]
    return {
        "separability": rows,
        "correlations": correlations,
        **made_from(probed, ridge=ridge, units=units, seed=seed),
    }


def retention(*, store: StrPath, clips: StrPath, descriptors: StrPath) -> Json:
    cell = Cell(store, clips)
    train, held = cell.train, ~cell.train
    if min(train.sum(), held.sum()) < ridge.MIN_CLIPS:
        raise NotApplicable(
            f"Retention needs {ridge.MIN_CLIPS} clips in train, and as many outside."
        )
    families = {name: values[cell.order] for name, values in read_descriptors(descriptors).items()}
    fitted, tested = ({name: x[side] for name, x in families.items()} for side in (train, held))
    rows = []
    for layer in cell.store.layers:
        x = cell.layer(layer)
        found = ridge.retention(x[train], fitted, x[held], tested, cell.labels.units[train])
        rows += [{"layer": layer, "family": name, "r2": r2} for name, r2 in found.items()]
    return {"clips": int(held.sum()), "retention": rows, **made_from(cell.store.attrs)}

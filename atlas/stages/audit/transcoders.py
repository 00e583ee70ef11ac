"""A sparse route from each layer to the next."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from atlas.analyses.coder import SparseCoder
from atlas.analyses.features import USUAL_THRESHOLD
from atlas.analyses.fits import ridge_prediction
from atlas.analyses.training import Recipe
from atlas.files import Json, StrPath
from atlas.report.progress import Reporter
from atlas.stages import VERSIONS
from atlas.stages.audit.sae import class_ratios, explained, usage
from atlas.stages.audit.subject import Subject
from atlas.stages.audit.trained import Training
from atlas.stores.work import Arrays, digest

CODES = ("data", "indices", "indptr")


def transcoders(
    *,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    recipe: Json,
    seeds: Sequence[int],
    min_support: int,
    title: str,
    reporter: Reporter,
    **hardware: str,
) -> Json:
    subject, training = Subject(store, clips, probes), Training(Recipe(**recipe), **hardware)
    task, total = f"Training the transcoders of {title}", subject.store.layers[-1] * len(seeds)
    train, ratios = subject.train, []
    rows: list[Json] = []

    def progress(done: float, steps: float) -> None:
        reporter.progress(task, len(rows) + (done - 1) / steps, total)

    for layer, (x, y) in enumerate(pairwise(map(subject.layer, subject.store.layers))):
        plain = explained(y, ridge_prediction(x, y, train), train, "ridge_")
        keep, read = partial(_outcome, x, y, train), [digest(x, y, train), VERSIONS["transcoders"]]
        for seed in seeds:
            kept = training.once(x[train], y[train], seed, keep, progress, read)
            shape = len(x), training.recipe.expansion * x.shape[1]
            codes = csr_array(tuple(kept[name] for name in CODES), shape)
            row = {"layer": layer, "next_layer": layer + 1, "seed": seed, **plain}
            row |= {"k": training.recipe.for_width(x.shape[1]).k}
            row |= {name: next(iter(kept[name].tolist()), None) for name in kept.keys() - CODES}
            row |= usage(codes[train], training.recipe)
            found = class_ratios(subject, codes, seed, min_support, model="transcoder", layer=layer)
            rows.append(row | {"mean_l1": float(codes[train].sum(axis=1).mean())} | _usual(found))
            ratios += found
    reporter.progress(task, total, total)
    best = _best(rows)
    return {
        "best_transition": None if best is None else [best, best + 1],
        "transcoders": [dict(sorted(row.items())) | {"best": row["layer"] == best} for row in rows],
        "monosemantic": ratios,
        **subject.made(recipe=recipe, seeds=seeds, min_support=min_support),
    }


def _outcome(x: NDArray, y: NDArray, train: NDArray, coder: SparseCoder) -> Arrays:
    """Keep the codes and the R², which are a small part of the weights' size."""
    codes = coder.encode(x)
    fits = explained(y, coder.decode(codes), train)
    arrays = {name: np.array([] if r2 is None else [r2]) for name, r2 in fits.items()}
    return arrays | {name: getattr(codes, name) for name in CODES}


def _usual(ratios: list[Json]) -> Json:
    row = next((row for row in ratios if row["threshold"] == USUAL_THRESHOLD), {})
    return {f"monosemantic_{key}": row.get(key) for key in ("ratio", "ratio_chance")}


def _best(rows: list[Json]) -> int | None:
    """Return the layer whose transcoders have the highest mean R² on held-out clips."""
    totals: dict[int, float] = {}
    for row in rows:
        if row["r2_held_out"] is not None:
            totals[row["layer"]] = totals.get(row["layer"], 0.0) + row["r2_held_out"]
    return max(totals, key=totals.__getitem__, default=None)

"""A layer's sparse autoencoders, and what their features hold."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from atlas.analyses.coder import SparseCoder
from atlas.analyses.features import (
    TOP_CLIPS,
    class_shares,
    entropy_bits,
    monosemantic,
    support,
    top_clips,
)
from atlas.analyses.fits import pca_reconstruction, r_squared
from atlas.analyses.training import Recipe
from atlas.corpora.clips import write_csv
from atlas.files import Json, StrPath
from atlas.report.progress import Reporter
from atlas.stages.audit import resolve
from atlas.stages.audit.subject import Subject
from atlas.stages.audit.trained import Training
from atlas.stages.tables import cell_text
from atlas.stores.saes import save_sae

FEATURE_COLUMNS = ["seed", "feature", "clips", "rate", "entropy", "class", "class_share"]
FEATURE_COLUMNS += [f"top_clip_{place + 1}" for place in range(TOP_CLIPS)]


def sae(
    *,
    layer: str,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    selection: StrPath,
    saes: StrPath,
    features: StrPath,
    recipe: Json,
    seeds: Sequence[int],
    min_support: int,
    title: str,
    reporter: Reporter,
    **hardware: str,
) -> Json:
    """Also write the folder `saes`, and the table `features`. Both are empty if it is skipped."""
    Path(saes).mkdir(parents=True, exist_ok=True)
    write_csv(features, FEATURE_COLUMNS, [])
    number, subject = resolve(layer, selection), Subject(store, clips, probes)
    training, x, train = (
        Training(Recipe(**recipe), **hardware),
        subject.layer(number),
        subject.train,
    )
    k = training.recipe.for_width(x.shape[1]).k
    made = {"layer": number, **subject.made(recipe=recipe, seeds=seeds, min_support=min_support)}
    plain = pca_reconstruction(x, train, k)
    probe = subject.probe(x) if len(subject.tested) else None
    rows, ratios, described = [], [], []
    for seed in seeds:
        progress = partial(reporter.progress, f"Training an SAE of {title}, seed {seed}")
        coder = SparseCoder(k=k, **training.once(x[train], None, seed, _arrays, progress))
        save_sae(saes, seed, coder, {"seed": seed, **made})
        codes = coder.encode(x)
        rebuilt = coder.decode(codes)
        row = {"seed": seed, "k": k, **usage(codes[train], training.recipe)}
        row |= explained(x, rebuilt, train) | explained(x, plain, train, "pca_")
        if probe:
            *candidates, stored = (probe.predict(v[subject.tested]) for v in (rebuilt, plain, x))
            ours, pca, whole = subject.judge.outcomes([*candidates, stored], stored)
            row |= asdict(ours) | {"pca_score": pca.score, "layer_score": whole.score}
        rows.append(row)
        ratios += class_ratios(subject, codes, seed, min_support, model="sae")
        described += [[seed, *cells] for cells in _features(subject, codes)]
    write_csv(features, FEATURE_COLUMNS, ([cell_text(x) for x in row] for row in described))
    return {"sae": rows, "monosemantic": ratios, **made}


def usage(codes: csr_array, recipe: Recipe) -> Json:
    """codes: of the train clips."""
    clips, features = codes.shape
    dead = float(np.mean(support(codes) == 0))
    return {"features": features, "clips": clips, "steps": recipe.steps(clips), "dead_share": dead}


def explained(truth: NDArray, predicted: NDArray, train: NDArray, prefix: str = "") -> Json:
    sides = {"r2_train": train, "r2_held_out": ~train}
    return {prefix + key: r_squared(truth[rows], predicted[rows]) for key, rows in sides.items()}


def class_ratios(
    subject: Subject, codes: csr_array, seed: int, min_support: int, **about: object
) -> list[Json]:
    if not len(rows := subject.fitted):
        return []
    classes, units = subject.classes[rows], subject.labels.units[rows]
    found = monosemantic(codes[rows], classes, units, min_support, subject.seed)
    return [{"seed": seed, **about, **asdict(row)} for row in found]


def _arrays(coder: SparseCoder) -> dict[str, NDArray]:
    return {name: value for name, value in vars(coder).items() if name != "k"}


def _features(subject: Subject, codes: csr_array) -> Iterator[list[object]]:
    """Train gives every figure. The top clips are for listening, and come from any split."""
    train = codes[subject.train]
    shares = class_shares(train, subject.classes[subject.train])
    counts, entropies = support(train).tolist(), entropy_bits(shares).tolist()
    for feature, rows in enumerate(top_clips(codes, TOP_CLIPS)):
        top, count = int(shares[feature].argmax()), counts[feature]
        leaning: list[object] = [None] * 3
        if share := float(shares[feature, top]):
            leaning = [entropies[feature], subject.class_names[top], share]
        clip_ids = [subject.clip_ids[subject.order[row]] for row in rows]
        blanks = [None] * (TOP_CLIPS - len(rows))
        yield [feature, count, count / train.shape[0], *leaning, *clip_ids, *blanks]

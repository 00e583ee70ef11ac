"""Which clips to label next, from their vectors and the labels so far.

Each pick is the clip whose label would most shrink a linear model's variance over the corpus, given
the clips before it. That spreads the picks, and shuns outliers. Once there are two classes, a clip
counts for more where the probe is unsure, and where it expects a rare class.
"""

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.few_labels import draw_shots
from atlas.analyses.probes import fit_probe, steady_fits
from atlas.analyses.protocols import Rows

AXES, NOISE = 256, 0.03  # of the model, whose vectors have length 1
POOL = 4096  # clips: the most that are candidates, that stand for the corpus, or that are fitted
DOUBT = 0.5  # the power of a clip's rank by doubt


def share_for_test(count: int, in_train: int, in_test: int, fraction: float) -> int:
    """Return how many of a round's clips bring test towards its share of all the labels."""
    lacking = round(fraction * (in_train + in_test + count)) - in_test
    return max(0, min(lacking, round(max(fraction, 0.5) * count)))


def can_doubt(classes: NDArray) -> bool:
    return len(np.unique(classes[classes >= 0])) > 1


def pick_clips(
    vectors: NDArray, classes: NDArray, free: NDArray, count: int, c: float = 1, seed: int = 0
) -> Rows:
    """Return up to `count` rows, the best first.

    vectors: (clips, width), of train. classes: -1 without a label. free: which may be picked.
    """
    rng = np.random.default_rng(seed)
    pool, labelled = rng.permutation(np.flatnonzero(free)), np.flatnonzero(classes >= 0)
    if not (count := min(count, len(pool))):
        return pool[:0]
    with steady_fits():
        worth = (
            _worth(vectors, classes, pool, c, seed) if can_doubt(classes) else np.ones(len(pool))
        )
        # Half are the most promising of all, and the rest are random.
        best = np.argsort(-worth, kind="stable")[: POOL // 2]
        kept = np.r_[best, np.setdiff1d(np.arange(len(pool)), best)][: max(POOL, count)]
        corpus, labelled = (rng.permutation(rows)[:POOL] for rows in (len(vectors), labelled))
        x, known, weights = _directions(vectors[corpus], vectors[pool[kept]], vectors[labelled])
        return pool[kept[_greedy(x, known, weights, worth[kept], count)]]


def _worth(vectors: NDArray, classes: NDArray, pool: Rows, c: float, seed: int) -> NDArray:
    kinds, sizes = np.unique(classes[classes >= 0], return_counts=True)
    fitted = draw_shots(classes, np.arange(len(classes)), max(POOL // len(kinds), 1), seed)
    probe = fit_probe(vectors[fitted], classes[fitted], c)
    rarity = np.maximum(sizes.mean() / 2 / sizes, 1)
    margins, rare = [], []
    for rows in np.array_split(pool, -(-len(pool) // POOL)):
        odds = probe.predict_proba(vectors[rows].astype(np.float64))
        margins.append(np.diff(np.partition(odds, -2)[:, -2:])[:, 0])
        rare.append(odds @ rarity)
    ranks = 1 + np.argsort(np.argsort(-np.concatenate(margins), kind="stable"))
    return ranks**DOUBT * np.concatenate(rare)


def _directions(corpus: NDArray, *others: NDArray) -> tuple[NDArray, ...]:
    """Return the others, standardised and of length 1, and the corpus's power on each axis."""
    mean, spread = corpus.mean(axis=0, dtype=np.float64), corpus.std(axis=0, dtype=np.float64)
    spread[spread == 0] = 1

    def unit(vectors: NDArray) -> NDArray:
        centred = (vectors - mean) / spread
        return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)

    power, axes = np.linalg.eigh((x := unit(corpus)).T @ x)
    return *(unit(vectors) @ axes[:, -AXES:] for vectors in others), power[-AXES:].clip(0)


def _greedy(x: NDArray, known: NDArray, weights: NDArray, worth: NDArray, count: int) -> list[int]:
    # Row i is the covariance of the model's coefficients with its answer for clip i.
    shared = x @ np.linalg.inv(np.eye(x.shape[1]) + known.T @ known / NOISE)
    picks: list[int] = []
    for _ in range(count):
        variance = np.einsum("ij,ij->i", shared, x) + NOISE
        gain = worth * (shared**2 @ weights) / variance
        gain[picks] = -1
        picks.append(pick := int(gain.argmax()))
        shared -= np.outer(x @ shared[pick], shared[pick] / variance[pick])
    return picks

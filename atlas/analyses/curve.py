"""How the test score grows with the number of labels, from probes on parts of train."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.probes import Learner, predict_rows, steady_fits
from atlas.analyses.protocols import Labels, Outcome, Rows, Scorer

HALVINGS = 3
DRAWS = 3  # of each size. Folds have one each.
FEWEST, MOST = 8, 4096  # labels that a smaller probe is fitted on


def label_curve(
    read: Callable[[int], NDArray],
    layers: Sequence[int],
    learner: Learner,
    scorer: Scorer,
    answers: NDArray,
) -> dict[int, Outcome]:
    """Return the mean outcome by the number of labels, against that of all. The last is of all.

    layers: each round's. answers: for the test clips, from all labels.
    """
    rounds, read = list(scorer.design.rounds.values()), lru_cache(1)(read)
    counts = np.array([len(labels.labelled("train")) for labels in rounds])
    fewest = max(FEWEST, len(set(rounds[0].classes.tolist()) - {-1}))
    parts = [2**n for n in range(1, 32) if fewest <= counts.min() // 2**n <= MOST][:HALVINGS][::-1]
    if not parts:
        return {}
    rng, draws = np.random.default_rng(scorer.seed), DRAWS if len(rounds) == 1 else 1
    found: list[list[NDArray]] = []  # by round, then by draw and part
    with steady_fits():
        for labels, layer, count in zip(rounds, layers, counts, strict=True):
            vectors, test = read(layer), labels.labelled("test")
            found.append([])
            for order in (_in_proportion(labels, rng) for _ in range(draws)):
                for part in parts:
                    probe = learner.fit_rows(vectors, labels, order[: count // part])
                    found[-1].append(predict_rows(probe, vectors, test))
    candidates = list(map(np.concatenate, zip(*found, strict=True)))
    *fewer, whole = scorer.outcomes([*candidates, answers], answers)
    means = np.reshape(list(map(astuple, fewer)), (draws, len(parts), -1)).mean(axis=0).tolist()
    sizes = [round((counts // part).mean()) for part in (*parts, 1)]
    return dict(zip(sizes, [*(Outcome(*mean) for mean in means), whole], strict=True))


def _in_proportion(labels: Labels, rng: np.random.Generator) -> Rows:
    """Order train so that it begins with every class, and any beginning has them in proportion."""
    rows = rng.permutation(labels.labelled("train"))
    classes, place = labels.classes[rows], np.zeros(len(rows))
    for own in (classes == kind for kind in np.unique(classes)):
        place[own] = np.arange(own.sum()) / own.sum()
    unlike = (labels.truth[rows] != labels.truth[rows[0]]).reshape(len(rows), -1).any(axis=1)
    place[unlike.argmax()] = 0  # numbers and tags have no classes, and must differ too
    return rows[np.argsort(place, kind="stable")]

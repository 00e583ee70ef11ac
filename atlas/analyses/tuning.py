"""Choosing what a head reads, and its penalty, on validation. The test split plays no part."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.large import LARGE, in_blocks
from atlas.analyses.probes import Learner, cross_validation, predict_rows
from atlas.analyses.protocols import Labels, Rows
from atlas.analyses.readout import Readout, Statistic
from atlas.analyses.scores import plain_score

FEWEST_TO_TUNE = 30  # validation clips
JOINED = (1, 3, 5)  # layers
STATISTICS: tuple[tuple[Statistic, ...], ...] = (("mean",), ("mean", "std"))
STRONGER = (10, 100)  # times the plain probe's penalty
LEAST_GAIN = 0.002  # over a simpler head, since a richer one makes a deeper export
# A fit works on square matrices, whose side is the lesser of its clips and their width.
LONGEST_SIDE = 5000
Pairs = Sequence[tuple[Rows, Rows]]  # the rows to fit on, and the rows to answer


@dataclass(frozen=True)
class Candidate:
    readout: Readout
    c: float


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    score: float  # on validation, as is the next
    plain_score: float


@dataclass(frozen=True)
class Tuner:
    read: Callable[[int, Statistic], NDArray]  # (clips, width), of every clip
    learner: Callable[[float], Learner]  # from its C
    labels: Labels
    folds: int
    seed: int
    threads: int = 1

    @cached_property
    def validation(self) -> Pairs:
        """It is empty if too few clips would be held out."""
        train, held = self.labels.labelled("train"), self.labels.labelled("validation")
        pairs = [(train, held)]
        if len(held) < FEWEST_TO_TUNE:
            pairs, _ = cross_validation(self.labels, self.folds, self.seed)
        return pairs if sum(len(held) for _, held in pairs) >= FEWEST_TO_TUNE else []

    def answers(self, joined: NDArray, c: float, pairs: Pairs) -> NDArray:
        """Return those for the held rows of each pair in turn. joined: of every clip."""
        learner = self.learner(c)

        def answer(fit: Rows, held: Rows) -> NDArray:
            return predict_rows(learner.fit_rows(vectors, self.labels, fit), vectors, held)

        with ThreadPoolExecutor(self.threads) as pool:
            # The threads take a fold each. In a large corpus they share one, and take its blocks.
            vectors, each = in_blocks(joined, pool), map if len(joined) > LARGE else pool.map
            return np.concatenate([*each(answer, *zip(*pairs, strict=True))])

    def score(self, candidate: Candidate) -> float:
        """Return its score on validation, or -inf if it joins too much to be fitted."""
        joined, pairs = candidate.readout.join(self.read), self.validation
        side = min(joined.shape[1], len(self.labels.labelled("train")))
        if side > LONGEST_SIDE and len(candidate.readout.parts) > 1:
            return -np.inf
        truth = self.labels.truth[np.concatenate([held for _, held in pairs])]
        answers = self.answers(joined, candidate.c, pairs)
        return plain_score(truth, answers, self.learner(candidate.c).measure)

    def choose(self, layer: int, c: float, by_layer: Sequence[float] | int) -> Choice | None:
        """Choose the readout with the plain probe's penalty, and then the penalty for that.

        by_layer: the plain probes' validation scores, or else how many layers there are.
        """
        if not self.validation:
            return None
        score = cache(self.score)

        def step(held: Candidate, *tried: Candidate) -> Candidate:
            for one in tried:
                held = one if score(one) >= score(held) + LEAST_GAIN else held
            return held

        if isinstance(by_layer, int):
            by_layer = [score(Candidate(Readout((n,)), c)) for n in range(by_layer)]
        others = [int(n) for n in np.argsort(np.negative(by_layer), kind="stable") if n != layer]
        joins = (tuple(sorted([layer, *others[: count - 1]])) for count in JOINED)
        plain = Candidate(Readout((layer,)), c)
        best = step(plain, *(Candidate(Readout(*one), c) for one in product(joins, STATISTICS)))
        if not self.learner(c).own_penalty:
            best = step(best, *(replace(best, c=c / times) for times in STRONGER))
        return Choice(best, score(best), score(plain))

"""Choosing what a head reads, and its penalty, on validation. The test split plays no part."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.probes import Learner, cross_validation
from atlas.analyses.protocols import Labels, Rows
from atlas.analyses.readout import Readout, Statistic
from atlas.analyses.scores import plain_score

FEWEST_TO_TUNE = 30  # validation clips
JOINED = 3  # layers
STRONGER = 0.03  # times the plain probe's C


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

    def validation(self) -> list[tuple[Rows, Rows]]:
        """Return the rows to fit on and to judge by, or none if there are too few."""
        train, held = self.labels.labelled("train"), self.labels.labelled("validation")
        pairs = [(train, held)]
        if len(held) < FEWEST_TO_TUNE:
            pairs, _ = cross_validation(self.labels, self.folds, self.seed)
        return pairs if sum(len(held) for _, held in pairs) >= FEWEST_TO_TUNE else []

    def answers(self, candidate: Candidate, pairs: Iterable[tuple[Rows, Rows]]) -> NDArray:
        """Return those for the held rows of each pair in turn."""
        vectors, learner = candidate.readout.join(self.read), self.learner(candidate.c)

        def answer(fit: Rows, held: Rows) -> NDArray:
            probe = learner.fit_rows(vectors, self.labels, fit)
            return probe.predict(vectors[held].astype(np.float64))

        with ThreadPoolExecutor(self.threads) as pool:
            return np.concatenate([*pool.map(answer, *zip(*pairs, strict=True))])

    def score(self, candidate: Candidate, pairs: Sequence[tuple[Rows, Rows]]) -> float:
        truth = self.labels.truth[np.concatenate([held for _, held in pairs])]
        return plain_score(truth, self.answers(candidate, pairs), self.learner(candidate.c).measure)

    def choose(self, layer: int, c: float, by_layer: Sequence[float] | int) -> Choice | None:
        """by_layer: the plain probes' validation scores, or else how many layers there are."""
        if not (pairs := self.validation()):
            return None
        score = partial(self.score, pairs=pairs)
        if isinstance(by_layer, int):
            by_layer = [score(Candidate(Readout((n,)), c)) for n in range(by_layer)]
        others = [n for n in np.argsort(np.negative(by_layer), kind="stable") if n != layer]
        joined = tuple(sorted(map(int, [layer, *others[: JOINED - 1]])))
        plain = Candidate(Readout((layer,)), c)
        tried = {plain: score(plain)}
        for layers in dict.fromkeys([(layer,), joined]):
            for statistics in (("mean",), ("mean", "std")):
                one = Candidate(Readout(layers, statistics), c)
                tried[one] = tried.get(one) or score(one)
        best = max(tried, key=tried.__getitem__)
        return Choice(best, tried[best], tried[plain])

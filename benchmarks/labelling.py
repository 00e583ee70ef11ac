"""Suggested clips against random ones: python -m benchmarks.labelling RESULTS [RESULTS ...]

Each folder holds runs of `select` with class labels. A seed takes four fifths of train as a pile
without labels, and a label is revealed when its clip is asked for. The budget is five labels per
class in all, however they fall. The layer is chosen as `auto` would, from the revealed labels
alone, and every probe is scored on the run's whole test split. A dataset's corpus is its name up to
the first hyphen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.few_labels import LinearFit
from atlas.analyses.large import standardised
from atlas.analyses.picking import pick_clips, share_for_test
from atlas.analyses.probes import cross_validation, predict_rows, probe_layers, steady_fits
from atlas.analyses.protocols import Labels, Rows, design
from atlas.analyses.scores import plain_score
from atlas.analyses.selectors import default_method
from atlas.analyses.ties import best
from atlas.errors import InputError
from atlas.export.results import Run, open_run

DESIGN = ("esc10", "crema")  # the corpora that the method was worked out on
PER_CLASS, PILE, ROUNDS, TEST_FRACTION = 5, 0.8, 3, 0.2
DRAWS, RESAMPLES = 3, 2000  # of random clips for each seed, and of datasets
WAYS = ("one round", f"{ROUNDS} rounds", "one round, less its test share")


class Pile:
    """Part of a run's train clips, whose labels are hidden."""

    def __init__(self, run: Run, layers: list[NDArray], rows: Rows) -> None:
        self.run, self.layers, self.rows = run, layers, rows
        self.vectors = [layer[rows] for layer in layers]
        self.scaled = [standardised(x)[1] for x in self.vectors]
        learner, proposal = run.learner(), run.record.selectors[run.cell.task.proposer]
        assert learner
        assert proposal is not None
        self.learner, self.proposal = learner, proposal  # no label changes the proposal

    def revealed(self, asked: Rows) -> Labels:
        labels, classes = self.run.cell.labels, np.full(len(self.rows), -1)
        classes[asked] = labels.classes[self.rows[asked]]
        return Labels(classes, labels.splits[self.rows], labels.units[self.rows])

    def layer(self, labels: Labels) -> int:
        how, known = self.run.record.settings, labels.labelled("train")
        proposer = self.run.cell.task.proposer
        if not labels.differ(known):
            return self.proposal
        method = default_method(labels, True, proposer, "holdout")
        if method == "probe":
            enough = cross_validation(labels, how.folds, how.seed)[1]
            method = default_method(labels, enough, proposer, "holdout")
        if method == "probe":
            probed = self.vectors.__getitem__, len(self.vectors), design(labels), self.learner
            found = probe_layers(*probed, folds=how.folds, resamples=10, seed=how.seed)
            assert found.validation
            return best(found.validation.scores)
        if method == "evidence":
            classes = labels.classes[known]
            return best([LinearFit(x[known], classes).evidence() for x in self.scaled])
        return {proposer: self.proposal}[method]

    def suggested(self, count: int, rounds: int, seed: int) -> Rows:
        asked, c = np.zeros(0, np.intp), self.run.record.settings.c
        for part in np.array_split(range(count), rounds):
            labels = self.revealed(asked)
            vectors, free = self.vectors[self.layer(labels)], labels.classes < 0
            asked = np.r_[asked, pick_clips(vectors, labels.classes, free, len(part), c, seed)]
        return asked

    def score(self, asked: Rows) -> float:
        """Return the test score, in points, of what these clips' labels teach."""
        cell, labels = self.run.cell, self.revealed(asked)
        test, vectors = cell.labels.labelled("test"), self.layers[self.layer(labels)]
        answers = np.full(len(test), labels.classes[asked[0]])
        if labels.differ(asked):
            probe = self.learner.fit_rows(vectors, cell.labels, self.rows[asked])
            answers = predict_rows(probe, vectors, test)
        return 100 * plain_score(cell.labels.classes[test], answers, cell.metric.measure)


def trials(run: Run, seeds: int) -> Iterator[list[float]]:
    """Yield, for each seed, the score of random clips, and then that of each of WAYS."""
    train, count = run.cell.labels.labelled("train"), budget(run)
    layers = [run.cell.layer(layer) for layer in run.cell.store.layers]
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        pile = Pile(run, layers, rng.permutation(train)[: int(PILE * len(train))])
        random = [pile.score(rng.permutation(len(pile.rows))[:count]) for _ in range(DRAWS)]
        once = pile.suggested(count, 1, seed)  # the best first, so fewer are its beginning
        fewer = once[: count - share_for_test(count, 0, 0, TEST_FRACTION)]
        yield [
            float(np.mean(random)),
            *map(pile.score, (once, pile.suggested(count, ROUNDS, seed), fewer)),
        ]


def budget(run: Run) -> int:
    return PER_CLASS * len(run.cell.labels.names)


def pooled(pairs: list[tuple[str, NDArray]]) -> Iterator[str]:
    """Yield the mean random score, and each gain with its 95% interval over datasets."""
    names, scores = np.array([name for name, _ in pairs]), np.array([one for _, one in pairs])
    gains = [scores[names == name, 1:] - scores[names == name, :1] for name in np.unique(names)]
    sums, sizes = np.array([own.sum(axis=0) for own in gains]), np.array([*map(len, gains)])
    drawn = np.random.default_rng(0).integers(len(gains), size=(RESAMPLES, len(gains)))
    means = sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1, keepdims=True)
    yield f"{scores[:, 0].mean():.1f}"
    ends = np.quantile(means, [0.025, 0.975], axis=0).T
    for gain, (low, high) in zip(sums.sum(axis=0) / sizes.sum(), ends, strict=True):
        yield f"{gain:+z.1f}" + (f" ({low:z.1f} to {high:z.1f})" if len(gains) > 1 else "")


def report(folders: list[Path], seeds: int) -> Iterator[str]:
    pairs = []
    yield f"| Pair | Labels | Random | Gain of {' | '.join(WAYS)} |\n{'|---' * 6}|"
    for folder in folders:
        for file in sorted(folder.glob("records/*/*.json")):
            run = open_run(folder, file.parent.name, file.stem)
            labels = run.cell.labels.by_class()
            room = PILE * len(labels.labelled("train"))
            if not len(labels.labelled("test")) or room < 1.5 * budget(run):
                yield f"| {file.parent.name}, {file.stem} | too few class labels | | | | |"
                continue
            with steady_fits():
                pairs.append((file.stem, np.mean([*trials(run, seeds)], axis=0)))
            cells = " | ".join(pooled(pairs[-1:]))
            yield f"| {file.parent.name}, {file.stem} | {budget(run)} | {cells} |"
    if not pairs:
        raise InputError("These folders hold no run with enough class labels.")
    for title, kept in {"Design": [True], "Judging": [False], "All": [True, False]}.items():
        if own := [pair for pair in pairs if (pair[0].partition("-")[0] in DESIGN) in kept]:
            yield f"| **{title}, {len(own)} pairs** | | {' | '.join(pooled(own))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    try:
        for line in report(given.results, given.seeds):
            print(line, flush=True)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

"""The rules that choose a layer. Only through a `HeldOutScore` does any see the test split."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from atlas.analyses.few_labels import LinearFit, draw_shots
from atlas.analyses.geometry import Geometry, label_free_layers, min_max
from atlas.analyses.large import Vectors, standardised
from atlas.analyses.protocols import Labels
from atlas.analyses.ties import best

BUDGETS = (1, 5, 10, 20, 50)  # labels per class
# Labels per class, by docs/selectors.md. Eight is nearer to its budget of ten than to that of five.
FEWEST_FOR_EVIDENCE, FEWEST_FOR_PROBE = 2, 8
GEOMETRY_WEIGHT = 0.3
BY_EVIDENCE = ("evidence", "guided")  # they hold no label out, so they take all in train

Picks = dict[str, int | None]  # None where a selector lacks the labels that it needs
# Protocol 'paper': from a layer and some train rows, the held-out score of a probe fitted on them.
HeldOutScore = Callable[[int, NDArray], float]


@dataclass(frozen=True)
class Budget:
    """What a selector sees with `shots` labels per class."""

    shots: int
    labels: int  # in all; a class may have fewer than `shots`
    # Leave-one-out "accuracy"; "evidence" scaled to 0-1 with one label per class; or "held-out".
    measure: str
    scores: list[float]  # by layer
    evidence: list[float]
    picks: Picks


@dataclass(frozen=True)
class Selection:
    picks: Picks
    evidence: list[float] | None  # by layer, from every label in train
    budgets: list[Budget]


def _with_geometry(scores: ArrayLike, geometry_score: ArrayLike) -> int:
    """Return the layer with the best weighted sum of the two (paper W, section G)."""
    g = np.asarray(geometry_score)
    return best(GEOMETRY_WEIGHT * g + (1 - GEOMETRY_WEIGHT) * np.asarray(scores))


def few_shot_picks(scores: ArrayLike, geometry_score: ArrayLike) -> Picks:
    """Pick by few-shot scores alone (paper A, section A.2), and with geometry's help."""
    g = np.asarray(geometry_score)
    better_half = np.argsort(-g, kind="stable")[: math.ceil(len(g) / 2)]
    return {
        "few_shot": best(scores),
        "weighted": _with_geometry(scores, g),
        "geometry_pool": best(scores, better_half.tolist()),
    }


def run_selectors(
    train_layers: Iterable[NDArray],
    classes: NDArray,
    units: NDArray,
    geometry: Geometry,
    validation_scores: Sequence[float] | None,
    *,
    shots: int,
    seed: int,
    held_out_score: HeldOutScore | None = None,
    values: NDArray | None = None,
) -> Selection:
    """Give every selector's pick, the largest concentration's among them (paper W, eq. 14).

    train_layers: each layer's (train clips, width) vectors. classes: -1 without a label.
    values: as in `Labels`. They have no budget of labels per class, so no few-shot pick.
    """
    picks: Picks = {
        **label_free_layers(geometry.geometry_score),
        "concentration": best(geometry.concentration),
        "third": round((len(geometry.geometry_score) - 1) / 3),
        "probe": None if validation_scores is None else best(validation_scores),
        **dict.fromkeys(["few_shot", "weighted", "geometry_pool", "evidence", "guided"]),
    }
    labelled = np.flatnonzero(classes >= 0)
    if not len(labelled):
        return Selection(picks, None, [])
    if values is not None:

        def judge(vectors: NDArray) -> tuple[float, float]:
            x, lack = _standardised(vectors)
            return LinearFit(x[labelled], classes[labelled], values[labelled]).evidence(), lack

        evidence, handicap = map(list, zip(*map(judge, train_layers), strict=True))
        picks |= _evidence_picks(np.array(evidence), handicap, geometry.geometry_score)
        return Selection(picks, evidence, [])

    draws = [(s, draw_shots(classes, units, s, seed)) for s in sorted({*BUDGETS, shots})]
    draws.append((0, labelled))
    *budgets, whole = try_budgets(
        train_layers, classes, geometry.geometry_score, draws, held_out_score
    )
    picks |= next(budget.picks for budget in budgets if budget.shots == shots)
    picks |= {name: whole.picks[name] for name in BY_EVIDENCE}
    return Selection(picks, whole.evidence, budgets)


def try_budgets(
    train_layers: Iterable[NDArray],
    classes: NDArray,
    geometry_score: Sequence[float],
    draws: Sequence[tuple[int, NDArray]],
    held_out_score: HeldOutScore | None = None,
) -> list[Budget]:
    """Run the few-label selectors on each draw, which is a count of shots and its train rows.

    A count of 0 asks for the evidence alone, which is much less work on a large corpus.
    """
    scored = {rows.tobytes() for shots, rows in draws if shots}
    distinct = {rows.tobytes(): rows for _, rows in draws}  # large budgets take every label
    judged: dict[bytes, list[tuple[float, float]]] = {key: [] for key in distinct}

    def judge(layer: int, vectors: NDArray) -> float:
        x, lack = _standardised(vectors)
        for key, rows in distinct.items():
            fit, score = LinearFit(x[rows], classes[rows]), 0.0
            if key in scored:
                score = held_out_score(layer, rows) if held_out_score else fit.leave_one_out()
            judged[key].append((score, fit.evidence()))
        return lack

    # Unlike a loop, `map` lets go of a layer before it asks for the next.
    handicap, budgets = list(map(judge, count(), train_layers)), []
    for shots, rows in draws:
        scores, evidence = np.array(judged[rows.tobytes()]).T
        measure = "held-out" if held_out_score else "accuracy"
        if not held_out_score and len(rows) == len(set(classes[rows])):
            measure, scores = "evidence", min_max(evidence)
        picks = few_shot_picks(scores - handicap, geometry_score)
        picks |= _evidence_picks(evidence, handicap, geometry_score)
        budgets.append(Budget(shots, len(rows), measure, scores.tolist(), evidence.tolist(), picks))
    return budgets


def _standardised(vectors: NDArray) -> tuple[Vectors, float]:
    """Also return the layer's handicap.

    With one label per class, no layer has more evidence than one that never varies.
    """
    return standardised(vectors)[1], 0 if np.ptp(vectors, axis=0).any() else np.inf


def _evidence_picks(evidence: NDArray, handicap: list[float], geometry: Sequence[float]) -> Picks:
    guided = _with_geometry(min_max(evidence) - handicap, geometry)
    return {"evidence": best(evidence - handicap), "guided": guided}


def default_method(labels: Labels, validated: bool, proposer: str, protocol: str) -> str:
    """Return the selector that `auto` means. validated: whether `probe` can be relied on.

    Budgets were judged only for classes, and protocol 'paper' keeps to the papers' rules.
    """
    train, validation = labels.labelled("train"), labels.labelled("validation")
    by_budget = protocol != "paper" and labels.values is None
    classes = len(np.unique(labels.classes[train])) if by_budget else 0
    if validated and len(train) + len(validation) >= FEWEST_FOR_PROBE * classes:
        return "probe"
    if len(train) >= max(FEWEST_FOR_EVIDENCE * classes, 1):
        return "evidence"
    return "geometry" if protocol == "paper" else proposer

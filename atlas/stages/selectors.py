"""What each selector's pick scores in one cell, over repeated draws of its labels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.few_labels import draw_shots
from atlas.analyses.judging import Verdict, judge
from atlas.analyses.probes import steady_fits
from atlas.analyses.protocols import Labels, design
from atlas.analyses.selectors import BUDGETS, BY_EVIDENCE, Picks, default_method, try_budgets
from atlas.analyses.ties import best
from atlas.record import WITHOUT_LABELS
from atlas.results import CELL, SCORED, CellAnalysis, Columns, Model
from atlas.stages.probes import Probing
from atlas.stages.selection import RoundChoice, SelectionResult, held_out_score
from atlas.stages.shared.probed import ProbedCell

JUDGED = sorted({*BUDGETS, 2, 3})  # the papers' budgets, and those at which labels start to help
Shots = int | str  # the labels of a class that a selector sees: a number, or "all"


class SelectorRow(Model, Verdict):
    selector: str
    shots: Shots
    labels: int
    draws: int


class SelectorsResult(CellAnalysis):
    layers: int
    metric: str = "accuracy"  # earlier results were all of classes
    selectors: list[SelectorRow]

    TABLES = (Columns("selectors", SelectorRow, f"{CELL} selector shots labels draws * {SCORED}"),)


@steady_fits()
def selectors(
    cell: ProbedCell,
    selection: SelectionResult,
    draws: int,
    seed: int,
    probe_draws: int = 1,
) -> SelectorsResult:
    probes, _ = cell.need_probes()
    how, seeds = probes.settings, np.random.default_rng(seed).integers(2**32, size=draws).tolist()
    rounds = cell.scorer(how).design.rounds.values()
    # By selector and labels per class: for each round, the pick of each draw.
    picks: dict[tuple[str, Shots], list[list[int | None]]] = defaultdict(list)
    used: dict[Shots, list[int]] = defaultdict(list)
    for labels, own, scored in zip(rounds, selection.rounds, probes.rounds, strict=True):
        bare = {name: own.picks[name] for name in WITHOUT_LABELS}
        bare["auto"] = bare[_auto(cell, _only(labels, np.arange(0)), False)]
        whole = {name: own.picks[name] for name in (*BY_EVIDENCE, "probe")}
        whole["auto"] = own.picks[_auto(cell, labels, enough := scored.enough_labels)]
        budgets: list[tuple[Shots, int, list[Picks]]] = [
            (0, 0, [bare]),
            *(_budgets(cell, labels, own, enough, seeds, probe_draws) if len(cell.fitted) else ()),
            ("all", len(labels.labelled("train")), [whole]),
        ]
        for shots, count, tried in budgets:
            used[shots].append(count)
            for name in tried[0]:
                picks[name, shots].append([one[name] for one in tried if name in one])
    scores = np.array([one.test for one in probes.rounds])
    geometry = np.array([own.geometry_score for own in selection.rounds])
    rows = [
        SelectorRow(
            selector=name,
            shots=shots,
            labels=round(np.mean(used[shots])),
            draws=min(map(len, layers)),
            **vars(judge(np.array([*zip(*layers, strict=False)]), scores, geometry)),
        )
        for (name, shots), layers in picks.items()
        if len(layers) == len(scores) and not any(None in own for own in layers)
    ]
    made = probes.made(draws=draws, probe_draws=probe_draws)
    return SelectorsResult(layers=scores.shape[1], metric=probes.metric, selectors=rows, **made)


def _budgets(
    cell: ProbedCell,
    labels: Labels,
    own: RoundChoice,
    enough_labels: bool,
    seeds: list[int],
    probe_draws: int,
) -> Iterator[tuple[int, int, list[Picks]]]:
    """Yield each budget's labels per class and in all, and the picks of each of its draws."""
    how, train = cell.probes.settings, np.flatnonzero(labels.splits == "train")
    classes, units = labels.classes[train], labels.units[train]
    drawn = [(shots, draw_shots(classes, units, shots, n)) for shots in JUDGED for n in seeds]
    held_out = held_out_score(cell, how)
    tried = try_budgets(cell.train_layers(labels), classes, own.geometry_score, drawn, held_out)
    probed = {}  # by the rows that it saw
    if cell.probes.validated_by == "cross-validation":
        probed[labels.labelled("train").tobytes()] = own.picks["probe"], enough_labels

    def picks_of(number: int) -> Picks:
        rows, picks = train[drawn[number][1]], tried[number].picks
        validated = tried[number].shots >= how.folds
        if held_out:  # the papers' few-shot probe is scored as `probe` is
            picks["probe"], validated = picks["few_shot"], True
        elif validated and number % len(seeds) < probe_draws:
            if (key := rows.tobytes()) not in probed:
                probed[key] = _cross_validated(cell, labels, rows)
            picks["probe"], validated = probed[key]
        method = _auto(cell, _only(labels, rows), validated)
        known = picks | {name: own.picks[name] for name in WITHOUT_LABELS}
        return picks | ({"auto": known[method]} if method in known else {})

    for place, shots in enumerate(JUDGED):
        numbers = range(place * len(seeds), (place + 1) * len(seeds))
        yield shots, tried[numbers[0]].labels, list(map(picks_of, numbers))


def _only(labels: Labels, rows: NDArray) -> Labels:
    return Labels(labels.classes[rows], labels.splits[rows], labels.units[rows])


def _auto(cell: ProbedCell, labels: Labels, validated: bool) -> str:
    return default_method(labels, validated, cell.task.proposer, cell.probes.settings.protocol)


def _cross_validated(cell: ProbedCell, labels: Labels, rows: NDArray) -> tuple[int | None, bool]:
    """Return the pick of `probe` where only these rows have a label, and whether they suffice."""
    how = cell.probes.settings
    found = Probing(how.c, how.folds, how.resamples, how.seed).run(
        cell, design(_only(labels, rows)), lambda n: cell.layer(n)[rows], len(cell.store.layers)
    )
    return best(found.validation.scores) if found.validation else None, found.enough_labels

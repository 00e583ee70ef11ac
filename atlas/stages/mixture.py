"""What a learned mixture of layers scores, beside the selected layer alone."""

from dataclasses import dataclass

import numpy as np

from atlas.analyses.mixture import fit_mixture, fit_value_mixture
from atlas.analyses.probes import steady_fits
from atlas.analyses.protocols import Outcome
from atlas.results import CELL, SCORED, CellAnalysis, Columns, Model, NotApplicable
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.probed import ProbedCell


class MixtureRow(Model, Outcome):
    readout: str
    last_layer: int
    converged: bool | None


@dataclass(frozen=True)
class Weight:
    readout: str
    fold: str
    layer: int
    weight: float


class MixtureResult(CellAnalysis):
    mixture: list[MixtureRow]
    mixture_weights: list[Weight]

    TABLES = (
        Columns("mixture", MixtureRow, f"{CELL} readout last_layer * {SCORED}"),
        Columns("mixture_weights", Weight, f"{CELL} *"),
    )


@steady_fits()
def mixture(cell: ProbedCell, selection: SelectionResult) -> MixtureResult:
    probes, learner = cell.need_probes()
    if not (len(cell.fitted) or learner.loss):
        raise NotApplicable(cell.task.without_classes)
    scorer, final = cell.scorer(probes.settings), cell.store.layers[-1]
    tops = selection.layers_by_round
    single = scorer.follow(np.array(probes.predictions), tops)
    predictions, weights = {"single": single}, []
    converged: dict[str, bool | None] = {"single": None}
    for name, lasts in (("prefix", tops), ("full", [final] * len(tops))):
        fits = []
        for (fold, labels), last, top in zip(
            scorer.design.rounds.items(), lasts, tops, strict=True
        ):
            if learner.loss:
                fit = fit_value_mixture(cell.layer, last + 1, labels, learner, top)
            else:
                sides = labels.labelled("train"), labels.labelled("test")
                fit = fit_mixture(cell.layer, last + 1, labels.classes, *sides, probes.settings.c)
            weights += [Weight(name, fold, n, weight) for n, weight in enumerate(fit.weights)]
            fits.append(fit)
        predictions[name] = np.concatenate([fit.predictions for fit in fits])
        converged[name] = all(fit.converged for fit in fits)
    outcomes = scorer.outcomes(list(predictions.values()), single)
    rows = [
        MixtureRow(
            readout=name,
            last_layer=final if name == "full" else selection.selected_layer,
            converged=converged[name],
            **vars(outcome),
        )
        for name, outcome in zip(predictions, outcomes, strict=True)
    ]
    return MixtureResult(mixture=rows, mixture_weights=weights, **probes.made())

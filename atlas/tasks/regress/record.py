"""What the record says of a regression beside R²."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from atlas.record import Record
from atlas.results import Model
from atlas.tasks.task import Answered


class Errors(Model):
    """On test, and as means over any folds. An error is in the labels' own unit."""

    baseline_score: float | None = Field(
        default=None, description="The test score of train's mean."
    )
    mae: float | None = Field(
        default=None, description="The selected layer's mean absolute error, in the labels' unit."
    )
    final_mae: float | None = Field(
        default=None, description="The final layer's mean absolute error."
    )
    baseline_mae: float | None = Field(
        default=None, description="The mean absolute error of train's mean."
    )
    spearman: float | None = Field(
        default=None,
        description="The selected layer's rank correlation, or null if its answers are all alike.",
    )
    final_spearman: float | None = Field(
        default=None, description="The final layer's rank correlation."
    )


class RegressRecord(Errors, Record):
    """Which layer of one encoder to read to predict a number."""


def errors_of(answered: Answered) -> Errors:
    from scipy.stats import spearmanr

    design = answered.design
    numbers, (rows, rounds) = design.main.truth, design.tested()
    truth, folds = numbers[rows], [rounds == n for n in np.unique(rounds)]
    means = np.array([numbers[one.labelled("train")].mean() for one in design.rounds.values()])

    def mae(answers: NDArray) -> float:
        return float(np.mean([np.abs(answers - truth)[fold].mean() for fold in folds]))

    def spearman(answers: NDArray) -> float | None:
        if not all(np.ptp(answers[fold]) for fold in folds):
            return None
        return float(np.mean([spearmanr(truth[fold], answers[fold]).statistic for fold in folds]))

    return Errors(
        baseline_score=answered.baseline_score,
        mae=mae(answered.selected),
        final_mae=mae(answered.final),
        baseline_mae=mae(means[rounds]),
        spearman=spearman(answered.selected),
        final_spearman=spearman(answered.final),
    )

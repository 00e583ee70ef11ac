"""What the record says of each tag."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from atlas.analyses.ranking import average_precisions
from atlas.record import Record
from atlas.report.rows import Table, figure
from atlas.results import Model
from atlas.tasks.task import Answered

if TYPE_CHECKING:
    from atlas.analyses.probes import Learner

AT_THRESHOLD = "A score of the answers at that threshold."


class TagScore(Model):
    """On test. With folds, the clips are of all folds, and the first four figures are means."""

    tag: str = Field(description="The tag.")
    test_clips: int = Field(description="The test clips that have it.")
    average_precision: float | None = Field(description="The selected layer's average precision.")
    final_average_precision: float | None = Field(
        description="The final layer's average precision."
    )
    prevalence: float | None = Field(description="The share of the test clips that have it.")
    threshold: float = Field(description="The probability from which a clip gets it.")
    precision: float | None = Field(description=AT_THRESHOLD)
    recall: float | None = Field(description=AT_THRESHOLD)
    f1: float | None = Field(description=AT_THRESHOLD)


class TagScores(Model):
    baseline_score: float | None = Field(
        default=None, description="The test score of a constant answer."
    )
    tags: list[TagScore] = Field(default_factory=list, description="Each tag's results on test.")


class TagRecord(TagScores, Record):
    """Which layer of one encoder to read to tag clips."""


def tag_scores(answered: Answered, learner: "Learner") -> TagScores:
    from atlas.analyses.probes import steady_fits
    from atlas.analyses.tagging import calibrated_thresholds

    design, how = answered.design, answered.settings
    with steady_fits():
        probes = [
            learner.finished(answered.read(layer), labels, how.folds, how.seed)
            for labels, layer in zip(design.rounds.values(), answered.layers, strict=True)
        ]
    thresholds, (rows, rounds) = np.array([p[-1].thresholds_ for p in probes]), design.tested()
    truth, said = design.main.truth[rows], answered.selected >= thresholds[rounds]
    folds = [rounds == n for n in np.unique(rounds)]

    def precisions(scores: NDArray) -> list[float | None]:
        found = np.array([average_precisions(truth[fold], scores[fold]) for fold in folds])
        return _shares(np.nansum(found, axis=0), np.isfinite(found).sum(axis=0))

    hits, having, answers = ((truth & said).sum(axis=0), truth.sum(axis=0), said.sum(axis=0))
    columns = {
        "tag": design.main.names,
        "test_clips": having.tolist(),
        "average_precision": precisions(answered.selected),
        "final_average_precision": precisions(answered.final),
        "prevalence": precisions(np.zeros(truth.shape)),
        "threshold": np.mean([calibrated_thresholds(p) for p in probes], axis=0).tolist(),
        "precision": _shares(hits, answers),
        "recall": _shares(hits, having),
        "f1": _shares(2 * hits, (having + answers) * (having > 0)),
    }
    rows_of_tags = zip(*columns.values(), strict=True)
    tags = [TagScore(**dict(zip(columns, row, strict=True))) for row in rows_of_tags]
    return TagScores(baseline_score=answered.baseline_score, tags=tags)


def _shares(parts: NDArray, wholes: NDArray) -> list[float | None]:
    return [float(a / b) if b else None for a, b in zip(parts, wholes, strict=True)]


def tag_table(record: TagRecord) -> Table:
    header = ["Tag", "Test clips", "AP", "AP, final layer", "Prevalence", "Threshold"]
    header += ["Precision", "Recall", "F1"]
    note = (
        "A clip gets a tag whose probability reaches its threshold, which was chosen without the "
        "test clips. Precision, recall and F1 are of those answers, on test."
    )
    if record.folds:
        note += " Each fold has its own thresholds, and this is their mean."
    return Table("Each tag", note, header, [[*map(figure, vars(r).values())] for r in record.tags])

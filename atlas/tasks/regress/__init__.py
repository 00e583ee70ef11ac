"""Each clip has a number."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.protocols import Labels
from atlas.analyses.scores import r2
from atlas.checks import Caveat
from atlas.checks import labels as checks
from atlas.checks.values import long_tailed_numbers, numbers_beyond_train, outlying_numbers
from atlas.corpora.listing import Listing
from atlas.errors import InputError
from atlas.record import Record
from atlas.tasks.regress.numbers import only_numbers, read_numbers
from atlas.tasks.regress.record import Errors, RegressRecord, errors_of
from atlas.tasks.task import Answered, Claim, Metric
from atlas.tasks.valued import Valued

if TYPE_CHECKING:
    from atlas.analyses.probes import Learner
    from atlas.report.charts import Chart
    from atlas.tasks.head import Head

MOST_RANGES = 10  # into which the numbers are sorted, for a split
IN_RANGE = 5  # clips or groups, at least


class Regress(Valued):
    name = "regress"
    metrics = (Metric("r2", "R²", r2),)
    record_type = RegressRecord
    estimator_type = "regressor"

    audio = "audio with numbers to predict"
    baseline = "Always answering train's mean"
    few_labels = "A few dozen labels"
    without_classes = "That needs one class for each clip, and this dataset has numbers."

    def claim(self, listing: Listing, heading: str) -> Claim:
        labels = [entry.label for entry in listing.entries]
        if only_numbers(labels):
            return Claim(True, checks.task_chosen(self.name, "The labels are measurements"))
        found = checks.measurements_as_classes(labels)
        found = found or checks.column_of_measurements(heading, labels)
        if not found and listing.labels_from != "folders":  # as of speakers, by their numbers
            typed = listing.labels_from != "program"
            found = checks.whole_numbers_as_classes(heading, labels, typed)
        return Claim(False, found)

    def adopt(self, listing: Listing) -> Listing:
        named = [(entry.clip_id, entry.label) for entry in listing.entries]
        labels, found = read_numbers(listing.source, named)
        entries = [replace(e, label=x) for e, x in zip(listing.entries, labels, strict=True)]
        warnings = [*listing.warnings, *found]
        return super().adopt(replace(listing, entries=entries, warnings=warnings))

    def values(self, labels: Sequence[str]) -> tuple[list[str], NDArray]:
        return [], np.array([float(label or 0) for label in labels])

    def strata(self, values: NDArray, units: NDArray) -> NDArray[np.intp]:
        """Each range has about as many clips, and equal numbers share one."""
        count = min(max(len(np.unique(units)) // IN_RANGE, 1), MOST_RANGES)
        ordered = np.sort(values)
        ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
        return (ranks * count / len(values)).astype(np.intp)

    def label_warnings(self, labels: Labels) -> list[Caveat]:
        train, test = (labels.truth[labels.labelled(side)].tolist() for side in ("train", "test"))
        every = labels.truth[labels.classes >= 0].tolist()
        extreme = outlying_numbers(every) or long_tailed_numbers(every)
        return [*extreme, *numbers_beyond_train(train, test)]

    def learner(self, metric: Metric, c: float) -> "Learner":
        from atlas.analyses.mixture import number_loss
        from atlas.analyses.probes import Learner
        from atlas.analyses.ridge import fit_ridge

        return Learner(
            fit_ridge,
            np.mean,
            metric.measure,
            loss=lambda probe, numbers: number_loss(numbers, probe[-1].alpha_),
            own_penalty=True,
        )

    def details(self, answered: Answered) -> Errors:
        return errors_of(answered)

    def beside(self, record: Record) -> str:
        assert isinstance(record, RegressRecord)
        ranked = "" if record.spearman is None else f", and Spearman's r is {record.spearman:z.2f}"
        return (
            f"Its mean absolute error is {_rounded(record.mae)}{ranked}. {self.baseline} has R² "
            f"{record.baseline_score:z.2f} and an error of {_rounded(record.baseline_mae)}."
        )

    def answer_charts(
        self, record: Record, labels: Labels, truth: NDArray, selected: NDArray, final: NDArray
    ) -> "Iterator[Chart]":
        from atlas.tasks.regress.charts import scatter_charts

        return scatter_charts(record, labels, truth, selected, final)

    def head_type(self) -> "type[Head]":
        from atlas.tasks.regress.line import Line

        return Line

    def score(
        self, ask: Callable[[str], NDArray], labels: list[str], names: list[str], weights: NDArray
    ) -> tuple[float, list[Caveat]]:
        spelled, warnings = read_numbers("y", [(f"y[{n}]", x) for n, x in enumerate(labels)])
        _, truth = self.values(spelled)
        if not np.ptp(truth[weights > 0]):
            raise InputError("R² needs labels that differ, and those in y are all the same.")
        return float(r2(truth, ask("predict")[None], weights)[0]), warnings


def _rounded(error: float | None) -> str:
    return np.format_float_positional(error or 0, 3, fractional=False, trim="-")


TASK = Regress()

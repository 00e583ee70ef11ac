"""Each clip has one class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.protocols import Labels
from atlas.analyses.scores import accuracy, macro_f1
from atlas.checks import Caveat
from atlas.checks.annotations import overlapping_annotations
from atlas.checks.labels import labels_never_fitted
from atlas.corpora.listing import Entry, Listing
from atlas.errors import InputError
from atlas.record import Record
from atlas.tasks.task import Metric, Task, check_class_count

if TYPE_CHECKING:
    from atlas.analyses.probes import Learner
    from atlas.corpora.clips import Clip
    from atlas.report.charts import Chart
    from atlas.tasks.head import Head


class Classify(Task):
    name = "classify"
    metrics = Metric("accuracy", "accuracy", accuracy), Metric("macro_f1", "macro-F1", macro_f1)
    baseline = "Always answering train's commonest class"
    if_no_better = "Label more clips, and use macro-F1 if the classes are uneven."

    def adopt(self, listing: Listing) -> Listing:
        mixed = overlapping_annotations(listing.entries)
        return super().adopt(replace(listing, warnings=[*listing.warnings, *mixed]))

    def class_of(self, clip: "Entry | Clip") -> str:
        return clip.label

    def check(self, source: str, entries: Sequence[Entry]) -> None:
        classes = {entry.label for entry in entries} - {""}
        if len(classes) == 1:
            raise InputError(
                f"{source} has only one class, '{classes.pop()}'. Label clips of a second class, "
                "or remove the labels to get a proposal."
            )
        check_class_count(source, classes)

    def learner(self, metric: Metric, c: float) -> "Learner":
        from atlas.analyses.calibration import calibrate_classes, class_forecasts
        from atlas.analyses.probes import Learner, fit_probe

        return Learner(
            lambda x, y, _: fit_probe(x, y, c),
            lambda y: np.bincount(y).argmax(),
            metric.measure,
            calibrate_classes,
            forecasts=class_forecasts,
        )

    def answer_charts(
        self, record: Record, labels: Labels, truth: NDArray, selected: NDArray, final: NDArray
    ) -> "Iterator[Chart]":
        from atlas.tasks.classify.confusion import confusion_charts

        return confusion_charts(record, labels.names, truth, selected, final)

    def head_type(self) -> "type[Head]":
        from atlas.tasks.classify.probe import Probe

        return Probe

    def score(
        self, ask: Callable[[str], NDArray], labels: list[str], names: list[str], weights: NDArray
    ) -> tuple[float, list[Caveat]]:
        """It is the accuracy, whichever metric chose the layer."""
        from atlas.inputs import as_class, as_text

        predicted, classes = np.array([as_text(label) for label in ask("predict")]), set(names)
        truth = [as_class(label, classes) for label in labels]
        score = np.average(predicted == np.array(truth), weights=weights)
        return float(score), labels_never_fitted(truth, classes)


TASK = Classify()

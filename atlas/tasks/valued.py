"""What the tasks share whose labels are no classes, but numbers or sets of tags."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from atlas import sentence
from atlas.analyses.protocols import Labels
from atlas.checks import Caveat
from atlas.checks.splits import no_group_held_out
from atlas.checks.values import held_out_all_alike
from atlas.corpora.listing import Entry
from atlas.corpora.splits import Splitting, hold_out
from atlas.errors import InputError
from atlas.record import Record
from atlas.tasks.task import Task

if TYPE_CHECKING:
    from atlas.corpora.clips import Clip


class Valued(Task):
    """After `adopt`, labels that mean the same are spelled the same."""

    few_labels: ClassVar[str]  # as in '... would settle it'

    def values(self, labels: Sequence[str]) -> tuple[list[str], NDArray]:
        """Return the names of the columns, if there are any, and each label's row. '' gives 0."""
        raise NotImplementedError

    def strata(self, values: NDArray, units: NDArray) -> NDArray[np.intp]:
        """Return a number for each labelled clip. Splits and folds keep those in proportion."""
        raise NotImplementedError

    def check(self, source: str, entries: Sequence[Entry]) -> None:
        if len(labels := {entry.label for entry in entries} - {""}) == 1:
            raise InputError(
                f"{source} has only one label, '{labels.pop()}', so there is nothing to learn. "
                "Label clips that differ, or remove the labels to get a proposal."
            )

    def split(self, corpus: Splitting) -> tuple[list[str], list[str]]:
        labels = [entry.label for entry in corpus.entries]
        if not any(labels):
            return super().split(corpus)
        splits, warnings = corpus.given, list[str]()
        if not splits:
            splits = self.hold_out(corpus, self.values(labels)[1])
            warnings += no_group_held_out(labels, corpus.units, splits)
        labelled = self._labels(labels, splits, corpus.units)
        if not len(labelled.labelled("train")):
            raise InputError(
                "The labels in train are all missing or all the same, so there is nothing to "
                "learn. Give train readable clips whose labels differ."
            )
        for split in ("validation", "test"):
            count = np.count_nonzero((labelled.splits == split) & (labelled.classes >= 0))
            if count and not len(labelled.labelled(split)):
                warnings += held_out_all_alike(split, int(count))
        return splits, [*warnings, *self.label_warnings(labelled)]

    def hold_out(self, corpus: Splitting, values: NDArray) -> list[str]:
        strata = self._named_strata(corpus.entries, values, corpus.units)
        return hold_out(strata, corpus.units, corpus.test_fraction)

    def sample_strata(self, entries: Sequence[Entry]) -> list[str]:
        if not any(labels := [entry.label for entry in entries]):
            return labels
        return self._named_strata(entries, self.values(labels)[1], range(len(entries)))

    def _named_strata(
        self, entries: Sequence[Entry], values: NDArray, units: Sequence[int]
    ) -> list[str]:
        known = np.array([bool(entry.label) for entry in entries])
        strata = np.full(len(known), "", object)
        strata[known] = self.strata(values[known], np.array(units)[known]).astype(str)
        return strata.tolist()

    def label_warnings(self, labels: Labels) -> list[Caveat]:
        return []

    def labels(self, clips: "Sequence[Clip]") -> Labels:
        columns = [c.label for c in clips], [c.split for c in clips], [c.unit for c in clips]
        return self._labels(*columns)

    def _labels(self, labels: Sequence[str], splits: Sequence[str], units: Sequence[int]) -> Labels:
        names, values = self.values(labels)
        known = np.array([0 if label else -1 for label in labels])
        return Labels(known, np.array(splits), np.array(units), names, values, self.strata)

    def beside(self, record: Record) -> str:
        """Return the sentences that follow the score, of a record that has one."""
        return f"{self.baseline} scores {record.baseline_score:z.2f}."

    def summary(self, record: Record) -> str:
        if not record.splits["train"].labelled:
            return sentence.without_labels(record, self.few_labels)
        title, scarce = self.metric(record.metric).title, "there are too few labels or groups"
        lead, *rest = sentence.choice(record, title, scarce)
        beside = []
        if record.score_interval and record.baseline_score is not None:
            beside.append(self.beside(record))
            if record.score_interval[0] <= record.baseline_score:
                beside.append("The layer does not beat that beyond the noise.")
        return " ".join([lead, *beside, *rest, sentence.rivals(record)])

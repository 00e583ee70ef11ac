"""Each clip has any number of classes, which are its tags."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.protocols import Labels
from atlas.analyses.ranking import mean_ap
from atlas.checks import Caveat
from atlas.checks import values as checks
from atlas.checks.annotations import overlapping_annotations
from atlas.checks.labels import labels_never_fitted, lists_as_classes, task_chosen
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.splits import Splitting
from atlas.errors import InputError
from atlas.files import Files
from atlas.record import Record
from atlas.report.rows import Table
from atlas.results import HeadScores, Skipped
from atlas.tasks.tag.corpus import rarest_tags, tagged_clips, with_rare_tags
from atlas.tasks.tag.record import TagRecord, TagScores, tag_scores, tag_table
from atlas.tasks.tag.spelling import only_lists, tags_of
from atlas.tasks.task import Answered, Claim, Metric, check_class_count
from atlas.tasks.valued import Valued

if TYPE_CHECKING:
    from atlas.analyses.probes import Learner
    from atlas.report.charts import Chart
    from atlas.tasks.head import Head


class Tag(Valued):
    name = "tag"
    metrics = (Metric("mean_ap", "mean AP", mean_ap),)
    record_type = TagRecord
    multi_label = True

    baseline = "Always answering each tag's prevalence"
    few_labels = "A few clips of each tag"
    without_classes = "That needs one class for each clip, and this dataset has tags."

    def claim(self, listing: Listing, heading: str) -> Claim:
        labels = [entry.label for entry in listing.entries]
        if only_lists(labels):
            return Claim(True, task_chosen(self.name, "The labels are lists"))
        return Claim(False, lists_as_classes(labels))

    def adopt(self, listing: Listing) -> Listing:
        entries, found = tagged_clips(listing)
        warnings = [*listing.warnings, *found, *overlapping_annotations(entries)]
        return super().adopt(replace(listing, entries=entries, eventless=[], warnings=warnings))

    def check(self, source: str, entries: Sequence[Entry]) -> None:
        super().check(source, entries)
        tags = {tag for label in {entry.label for entry in entries} for tag in tags_of(label)}
        check_class_count(source, tags, "tags")

    def values(self, labels: Sequence[str]) -> tuple[list[str], NDArray]:
        found = {label: tags_of(label) for label in set(labels)}
        names = sorted({tag for tags in found.values() for tag in tags})
        columns = {name: column for column, name in enumerate(names)}
        values = np.zeros((len(labels), len(names)), bool)
        for row, label in zip(values, labels, strict=True):
            row[[columns[tag] for tag in found[label]]] = True
        return names, values

    def strata(self, values: NDArray, units: NDArray) -> NDArray[np.intp]:
        return rarest_tags(values)

    def hold_out(self, corpus: Splitting, values: NDArray) -> list[str]:
        splits = super().hold_out(corpus, values)
        return with_rare_tags(splits, values, corpus.units, corpus.test_fraction)

    def label_warnings(self, labels: Labels) -> list[Caveat]:
        names, known = np.array(labels.names), labels.truth[labels.classes >= 0]
        absent = ~labels.truth[labels.labelled("train")].any(axis=0)
        return [
            *checks.values_as_tags(labels.names, bool((known.sum(axis=1) == 1).all())),
            *checks.tags_not_in_train(names[absent].tolist()),
            *checks.tags_on_every_clip(names[known.all(axis=0)].tolist()),
        ]

    def learner(self, metric: Metric, c: float) -> "Learner":
        from atlas.analyses.calibration import tag_forecasts
        from atlas.analyses.mixture import tag_loss
        from atlas.analyses.probes import Learner
        from atlas.analyses.tagging import fit_tags, tune_tags

        return Learner(
            lambda vectors, tags, _: fit_tags(vectors, tags, c),
            lambda tags: tags.mean(axis=0),
            metric.measure,
            tune_tags,
            lambda _, tags: tag_loss(tags, c),
            tag_forecasts,
        )

    def details(self, answered: Answered) -> TagScores:
        return tag_scores(answered, self.learner(self.metrics[0], answered.settings.c))

    def extended(self, record: Record, scores: HeadScores | Skipped | None) -> Record:
        if not isinstance(record, TagRecord):
            return record
        folds = len(record.folds or [None])
        clips = {row.tag: -(-row.test_clips // folds) for row in record.tags}
        return record.warned(*checks.tags_not_in_test(clips), *checks.rare_test_tags(clips))

    def answer_charts(
        self, record: Record, labels: Labels, truth: NDArray, selected: NDArray, final: NDArray
    ) -> "Iterator[Chart]":
        from atlas.tasks.tag.charts import precision_chart

        assert isinstance(record, TagRecord)
        yield precision_chart(record)

    def answer_table(
        self, record: Record, scores: HeadScores | Skipped | None, answers: Files
    ) -> Table | None:
        return tag_table(record) if isinstance(record, TagRecord) and record.tags else None

    def head_type(self) -> "type[Head]":
        from atlas.tasks.tag.tagger import Tagger

        return Tagger

    def score(
        self, ask: Callable[[str], NDArray], labels: list[str], names: list[str], weights: NDArray
    ) -> tuple[float, list[Caveat]]:
        """A tag that was never fitted scores its prevalence, as it does in the record."""
        from atlas.inputs import as_class

        rows = [Entry(f"y[{n}]", Path(), label) for n, label in enumerate(labels)]
        clips, _ = tagged_clips(Listing("y", "list", rows))
        given, truth = self.values([clip.label for clip in clips])
        if not (weights @ truth).any():
            raise InputError("Average precision needs a tag, and no clip in y has one.")
        given = [as_class(name, names) for name in given]
        odds = np.pad(ask("predict_proba"), ((0, 0), (0, 1)))
        odds = odds[:, [names.index(name) if name in names else -1 for name in given]]
        found = labels_never_fitted([given[column] for column in truth.nonzero()[1]], set(names))
        return float(mean_ap(truth, odds[None], weights)[0]), found


TASK = Tag()

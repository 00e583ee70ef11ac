"""What a task must say. The defaults suit one whose head reads each clip's pooled vector."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from atlas import sentence
from atlas.analyses.protocols import Design, Labels, numbered
from atlas.analyses.scores import Measure
from atlas.checks import Caveat
from atlas.checks.annotations import unused_recordings
from atlas.checks.splits import no_group_held_out
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.splits import Splitting, hold_out
from atlas.errors import InputError, examples
from atlas.files import Files
from atlas.limits import MAX_CLASSES
from atlas.record import Record
from atlas.report.rows import Table
from atlas.results import HeadScores, Model, ProbeSettings, Skipped

if TYPE_CHECKING:
    from atlas.analyses.probes import Learner
    from atlas.corpora.clips import Clip
    from atlas.export.manifest import ExportScores, Manifest
    from atlas.export.results import Run
    from atlas.report.charts import Chart
    from atlas.stages.shared.calling import Job
    from atlas.tasks.head import Head


@dataclass(frozen=True)
class Metric:
    name: str  # in the config and in results
    title: str  # in sentences
    measure: Measure
    higher_is_better: bool = True


@dataclass(frozen=True)
class Claim:
    """That a corpus's labels fit a task which the user did not name."""

    sure: bool  # whether they can mean nothing else, so that the task is chosen
    warnings: Sequence[Caveat]  # which say so, or else name the option


@dataclass(frozen=True)
class Answered:
    """What the chosen layers answered for the clips of `design.tested`."""

    read: Callable[[int], NDArray]  # a layer's vectors of all clips
    design: Design
    settings: ProbeSettings
    layers: Sequence[int]  # each round's
    selected: NDArray
    final: NDArray
    baseline_score: float | None


def check_class_count(source: str, names: set[str], noun: str = "classes") -> None:
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"{source} has {len(names)} {noun}, and the limit is {MAX_CLASSES}. "
            f"They are {examples(map(repr, sorted(names)))}. Is that the right column?"
        )


class Task:
    name: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]  # the first is the default
    role: ClassVar[str] = "label"  # the column that holds its targets
    reads_frames: ClassVar[bool] = False  # whether its head needs frames in time order
    heads_folder: ClassVar[str] = ""  # where its own stages leave the heads that read frames
    any_length: ClassVar[bool] = False  # whether its head reads audio of any length alike
    stage: ClassVar[str] = ""  # its own, if one alone scores the layers. `LayerSelector` runs it.
    proposer: ClassVar[str] = "prior"  # the selector that `auto` means without labels
    record_type: ClassVar[type[Record]] = Record
    estimator_type: ClassVar[str] = "classifier"  # in scikit-learn's tags, as is the next
    multi_label: ClassVar[bool] = False

    # Its words.
    known: ClassVar[str] = "labelled"  # of a clip that has a target
    clip_words: ClassVar[str] = "clips"  # for the rows of clips.csv
    drawn: ClassVar[str] = "clips"  # what a sample counts
    head_name: ClassVar[str] = "probe"
    baseline: ClassVar[str] = "The answer that needs no audio"
    more_clips: ClassVar[str] = ""  # follows the advice 'Add clips'
    if_no_better: ClassVar[str] = "Label more clips, or try another encoder."  # than the baseline
    without_classes: ClassVar[str] = "The dataset has no class labels."  # a reason to skip
    without_probes: ClassVar[str] = ""  # another, if it has labels and no learner
    without_head: ClassVar[str] = ""  # why some layers get none
    without_crop: ClassVar[str] = ""  # why it refuses max_seconds, if it does

    @property
    def audio(self) -> str:
        return f"audio to {self.name}"

    def metric(self, name: str) -> Metric:
        return {metric.name: metric for metric in self.metrics}[name]

    # The corpus.

    def claim(self, listing: Listing, heading: str) -> Claim | None:
        """Say whether the labels fit this task. heading: of their column, if the user named it."""
        return None

    def adopt(self, listing: Listing) -> Listing:
        """Return a source's listing as this task reads it."""
        own = [metric.name for metric in self.metrics]
        metric = listing.metric if listing.metric in own else own[0]
        warnings = [*listing.warnings, *unused_recordings(listing.eventless, self.name)]
        return replace(listing, task=self.name, metric=metric, warnings=warnings)

    def with_choices(
        self, listing: Listing, metric: str | None, max_seconds: float | None
    ) -> Listing:
        """Put the user's choices in place of the layout's own."""
        if max_seconds and self.without_crop:
            raise InputError(
                f"{listing.source} is {self.audio}, and {self.without_crop}. Remove --max-seconds, "
                "or the dataset's max_seconds."
            )
        if metric and metric not in (own.name for own in self.metrics):
            raise InputError(f"{listing.source} is {self.audio}, so its metric is not {metric}.")
        metric, max_seconds = metric or listing.metric, max_seconds or listing.max_seconds
        return replace(listing, metric=metric, max_seconds=max_seconds and float(max_seconds))

    def target_of(self, clip: "Entry | Clip") -> str:
        """Return what the head should answer, or '' for a clip that has no target."""
        return getattr(clip, self.role)

    def class_of(self, clip: "Entry | Clip") -> str:
        """Return a class that train must have, and that splits keep in proportion, or ''."""
        return ""

    def stratum_of(self, clip: Entry) -> str:
        """Return what whole recordings must leave in train, or else blocks of time are split."""
        return self.class_of(clip)

    def drawn_with(self, entry: Entry) -> str:
        """Return a name that it shares with the entries that a sample takes or leaves together."""
        return entry.clip_id

    def sample_strata(self, entries: Sequence[Entry]) -> list[str]:
        """Return what a sample keeps in proportion, or '' for a clip that has no target."""
        return [self.class_of(e) or self.known * bool(self.target_of(e)) for e in entries]

    def cut(self, listing: Listing, job: "Job") -> tuple[Listing, list[tuple[str, str]]]:
        """Return the clips to check, if making them needs the audio, and rows for skipped.csv."""
        return listing, []

    def check(self, source: str, entries: Sequence[Entry]) -> None:
        """Raise an InputError for targets that cannot be learned."""

    def longest(self, entry: Entry) -> tuple[float, str] | None:
        """Return the seconds past which a clip is skipped, and the reason to give."""
        return None

    def split(self, corpus: Splitting) -> tuple[list[str], list[str]]:
        """Return each clip's split, and any warnings."""
        if corpus.given:
            return corpus.given, []
        strata = self.sample_strata(corpus.entries)
        splits = hold_out(strata, corpus.units, corpus.test_fraction)
        return splits, [*no_group_held_out(strata, corpus.units, splits)]

    # Scoring the layers.

    def held_frames(self, frames: float, heads: int, layers: int) -> float:
        """Return how many frames its own stages put on disk, of a corpus with so many."""
        return frames * heads if self.reads_frames else 0

    def labels(self, clips: "Sequence[Clip]") -> Labels:
        names, classes = numbered(list(map(self.class_of, clips)))
        splits, units = [clip.split for clip in clips], [clip.unit for clip in clips]
        return Labels(classes, np.array(splits), np.array(units), names)

    def learner(self, metric: Metric, c: float) -> "Learner | None":
        """Return how pooled vectors are probed, or None if stages of its own score the layers."""
        return None

    def details(self, answered: Answered) -> Model | None:
        """Return the keys that `record_type` adds, from the answers of pooled vectors."""
        return None

    def extended(self, record: Record, scores: HeadScores | Skipped | None) -> Record:
        """Return the record as `record_type`, with what its own stages found."""
        return record

    # The report.

    def summary(self, record: Record) -> str:
        if not record.splits["train"].labelled:
            return sentence.without_labels(record)
        choice = sentence.choice(record, self.metric(record.metric).title)
        return " ".join([*choice, sentence.rivals(record)])

    def answer_charts(
        self, record: Record, labels: Labels, truth: NDArray, selected: NDArray, final: NDArray
    ) -> "Iterator[Chart]":
        """truth, selected and final: the test clips' targets, and the answers of two layers."""
        yield from ()

    def answer_table(
        self, record: Record, scores: HeadScores | Skipped | None, answers: Files
    ) -> Table | None:
        """Return a table for the cell's page, from the answers that its own stages wrote."""
        return None

    def tables(self, records: Sequence[Record], printed: bool = True) -> dict[str, Table]:
        """Return its own tables across the grid, by name. printed: in the papers' units."""
        return {}

    # The export.

    def head_type(self) -> "type[Head]":
        raise NotImplementedError

    def exported(self, run: "Run", layer: int) -> "tuple[Head | None, ExportScores | None]":
        """Return the head that the run scored at a layer, and its scores on test."""
        return run.fit_and_score(layer)

    def tested(self, scores: "ExportScores") -> str:
        """Return what an export's score is of."""
        return f"{scores.test_clips} test clips"

    def has_head(self, export: "Manifest") -> bool:
        return export.train_clips > 0

    # The Python API.

    def score(
        self, ask: Callable[[str], NDArray], labels: list[str], names: list[str], weights: NDArray
    ) -> tuple[float, list[Caveat]]:
        """Return `LayerSelector.score`, and any warnings.

        ask: runs one of its methods, such as 'predict', on the clips. names: its `classes_`.
        weights: 0 where a clip has no label.
        """
        raise InputError(f"The task '{self.name}' has no score for a list of labels.")

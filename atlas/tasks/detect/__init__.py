"""Recordings have events, each with a class. `rules/detection.smk` fits and scores the heads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from atlas.analyses.matching import event_f1
from atlas.checks import counted
from atlas.checks.labels import spans_as_clips
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.splits import Splitting
from atlas.files import Files
from atlas.limits import MAX_FITTED_FRAMES
from atlas.record import Record
from atlas.report.rows import Table
from atlas.results import HeadScores, Skipped
from atlas.tasks.detect.record import (
    DetectionRecord,
    DetectionResult,
    class_table,
    summary,
    with_detection,
)
from atlas.tasks.detect.recordings import by_recording, events_of, rarest_classes
from atlas.tasks.detect.splits import split_pieces
from atlas.tasks.task import Claim, Metric, Task, check_class_count

if TYPE_CHECKING:
    from atlas.export.manifest import ExportScores
    from atlas.export.results import Run
    from atlas.stages.shared.calling import Job
    from atlas.tasks.head import Head


class Detect(Task):
    name = "detect"
    metrics = (Metric("event_f1", "event F1", event_f1),)
    reads_frames = any_length = True
    heads_folder = "detectors"
    stage = "detection"
    record_type = DetectionRecord

    known = "annotated"
    clip_words = "pieces of recordings"
    drawn = "recordings"
    head_name = "head"
    baseline = "The same head on a log-mel spectrogram"
    more_clips = " by annotating more audio"
    without_classes = "It needs one class for each clip, and this dataset has events."
    without_probes = "It needs a probe of whole clips, and this dataset has events."
    without_crop = "its recordings are read whole, however long"
    audio = "audio with events to detect"

    def claim(self, listing: Listing, heading: str) -> Claim:
        paths = [e.path for e in listing.entries if e.label and e.end is not None]
        return Claim(False, spans_as_clips(len(paths), len(set(paths))))

    def adopt(self, listing: Listing) -> Listing:
        return super().adopt(by_recording(listing))

    def stratum_of(self, clip: Entry) -> str:
        return clip.label.partition("; ")[0]  # its rarest class

    def drawn_with(self, entry: Entry) -> str:
        return str(entry.path)

    def sample_strata(self, entries: Sequence[Entry]) -> list[str]:
        return rarest_classes(entries)

    def cut(self, listing: Listing, job: "Job") -> tuple[Listing, list[tuple[str, str]]]:
        from atlas.tasks.detect.pieces import cut_recordings

        return cut_recordings(listing, job)

    def check(self, source: str, entries: Sequence[Entry]) -> None:
        classes = {event.label for entry in entries for event in events_of(entry)} - {""}
        check_class_count(source, classes)

    def split(self, corpus: Splitting) -> tuple[list[str], list[str]]:
        return split_pieces(corpus), []

    def held_frames(self, frames: float, heads: int, layers: int) -> float:
        return 2 * min(frames, MAX_FITTED_FRAMES) * layers  # they are float32 at any precision

    def extended(self, record: Record, scores: HeadScores | Skipped | None) -> DetectionRecord:
        assert isinstance(scores, DetectionResult)
        return with_detection(record, scores)

    def summary(self, record: Record) -> str:
        assert isinstance(record, DetectionRecord)
        return summary(record, self.baseline)

    def answer_table(
        self, record: Record, scores: HeadScores | Skipped | None, answers: Files
    ) -> Table:
        assert isinstance(record, DetectionRecord)
        return class_table(record)

    def head_type(self) -> "type[Head]":
        from atlas.tasks.detect.head import Detector

        return Detector

    def exported(self, run: "Run", layer: int) -> "tuple[Head | None, ExportScores | None]":
        from atlas.tasks.detect.export import stored_head

        return stored_head(run, layer)

    def tested(self, scores: "ExportScores") -> str:
        return counted(dict(scores)["test_events"], "test event")


TASK = Detect()

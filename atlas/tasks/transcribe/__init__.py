"""Each clip is speech, and has a transcript. `rules/speech.smk` trains and scores the heads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from atlas.analyses.scores import error_rate
from atlas.checks.speech import audio_with_two_transcripts, placeholder_transcripts
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.splits import Splitting
from atlas.corpora.text import normalise
from atlas.files import Files
from atlas.limits import MAX_UTTERANCE_SECONDS
from atlas.record import Record
from atlas.report.rows import Table
from atlas.results import HeadScores, Skipped
from atlas.tasks.task import Metric, Task
from atlas.tasks.transcribe.record import RecognitionResult, SpeechRecord, with_recognition
from atlas.tasks.transcribe.summary import summary

if TYPE_CHECKING:
    from atlas.corpora.clips import Clip
    from atlas.export.manifest import ExportScores, Manifest
    from atlas.export.results import Run
    from atlas.tasks.head import Head

TOO_LONG = f"has a transcript, and is over {MAX_UTTERANCE_SECONDS} s; cut it into utterances"


class Transcribe(Task):
    name = "transcribe"
    metrics = (Metric("cer", "CER", error_rate, higher_is_better=False),)
    role = "transcript"
    reads_frames = True
    heads_folder = "heads"
    proposer = "geometry"  # as the papers judged it. A prior was judged only on classes.
    record_type = SpeechRecord

    known = "transcribed"
    head_name = "head"
    more_clips = ", with or without transcripts, to make six or more"
    audio = "speech to transcribe"
    without_crop = "max_seconds would cut it from its text"
    without_head = (
        "Heads are slow to train, so only geometry's layer, the middle one and the final one get "
        "one unasked. --set layers=all gives one to every layer."
    )

    def adopt(self, listing: Listing) -> Listing:
        entries = [replace(entry, label="") if entry.label else entry for entry in listing.entries]
        return replace(super().adopt(listing), entries=entries, max_seconds=None)

    def target_of(self, clip: "Entry | Clip") -> str:
        return normalise(clip.transcript)

    def longest(self, entry: Entry) -> tuple[float, str] | None:
        return (MAX_UTTERANCE_SECONDS, TOO_LONG) if entry.transcript else None

    def split(self, corpus: Splitting) -> tuple[list[str], list[str]]:
        from atlas.tasks.transcribe.corpus import split_speech

        spoken = [bool(self.target_of(entry)) for entry in corpus.entries]
        units = corpus.units, corpus.units_without_groups()
        splits = split_speech(spoken, corpus.given, *units, corpus.test_fraction)
        clashing = audio_with_two_transcripts(corpus.entries, corpus.sounds)
        return splits, [*clashing, *placeholder_transcripts(corpus.entries)]

    def extended(self, record: Record, scores: HeadScores | Skipped | None) -> SpeechRecord:
        return with_recognition(record, scores)

    def summary(self, record: Record) -> str:
        assert isinstance(record, SpeechRecord)
        return summary(record)

    def answer_table(
        self, record: Record, scores: HeadScores | Skipped | None, answers: Files
    ) -> Table | None:
        from atlas.tasks.transcribe.tables import hypotheses

        trained = isinstance(scores, RecognitionResult) and scores
        return hypotheses(record, trained, answers) if trained else None

    def tables(self, records: Sequence[Record], printed: bool = True) -> dict[str, Table]:
        from atlas.tasks.transcribe.tables import proposals

        spoken = [one for one in records if isinstance(one, SpeechRecord)]
        return {"speech": proposals(spoken, printed)}

    def head_type(self) -> "type[Head]":
        from atlas.tasks.transcribe.export import Transcriber

        return Transcriber

    def exported(self, run: "Run", layer: int) -> "tuple[Head | None, ExportScores | None]":
        from atlas.tasks.transcribe.export import stored_head

        return stored_head(run, layer)

    def has_head(self, export: "Manifest") -> bool:
        return bool(export.characters)


TASK = Transcribe()

"""From a dataset of the config to clips.csv, skipped.csv and corpus.json."""

from collections import Counter
from dataclasses import replace
from os.path import exists
from typing import Self

from pydantic import Field

from atlas.checks.picks import random_clips_skipped
from atlas.checks.sound import high_clips
from atlas.config import DatasetConfig
from atlas.corpora.clips import SKIPPED_COLUMNS, write_clips
from atlas.corpora.discover import list_dataset
from atlas.corpora.listing import SKIPPED, SPLITS, SPREAD, UNSURE, Listing
from atlas.corpora.sampling import sampled
from atlas.files import Json, StrPath
from atlas.labelling.sheet import key_of, picks_in
from atlas.record import ClipCounts, Sample, SplitCounts
from atlas.results import Model, Result, Warned
from atlas.spreadsheets import write_csv
from atlas.stages.shared.calling import Job
from atlas.tasks import TASKS, task_of


class CorpusSettings(Model):
    max_seconds: float | None
    max_skipped: float
    test_fraction: float
    seed: int


class CorpusResult(Result, Warned):
    source: str
    layout: str
    task: str
    metric: str
    clips: ClipCounts
    classes: dict[str, int]
    classes_not_in_test: list[str]
    split_by: str
    splits: dict[str, SplitCounts]
    settings: CorpusSettings
    high_clips: dict[int, tuple[int, str]] = Field(default_factory=dict)  # see checks.sound
    sample: Sample | None = None
    picked: dict[str, int] = Field(default_factory=dict)  # by split, labels that suggest chose

    @classmethod
    def parse(cls, content: Json, path: StrPath) -> Self:
        task_of(content, path)
        return super().parse(content, path)


def clips(
    audio: DatasetConfig | Listing,
    clips: StrPath,
    skipped: StrPath,
    max_skipped: float,
    test_fraction: float,
    seed: int,
    job: Job,
) -> CorpusResult:
    """Also write the tables `clips` and `skipped`."""
    from atlas.corpora.check import check_corpus, open_clips  # reading the result needs no decoder

    listing = audio if isinstance(audio, Listing) else _listed(audio, seed, job)
    listing = listing.unpacked(job.cache, job.progress(f"Unpacking the audio of {job.title}"))
    task, progress = TASKS[listing.task], job.progress(f"Checking the clips of {job.title}")
    listing, left_out = task.cut(listing, job)
    readable, unreadable = open_clips(listing, job.threads, progress)
    write_csv(skipped, SKIPPED_COLUMNS, [*unreadable, *left_out])
    checked = check_corpus(
        listing,
        readable,
        unreadable,
        max_skipped=max_skipped,
        test_fraction=test_fraction,
        seed=seed,
    )
    write_clips(clips, checked.clips)
    sizes = Counter(clip.split for clip in checked.clips)
    known = Counter(clip.split for clip in checked.clips if task.target_of(clip))
    classes = Counter(filter(None, map(task.class_of, checked.clips)))
    tested = {task.class_of(clip) for clip in checked.clips if clip.split == "test"}
    marks = [(c.split, bool(c.label), listing.picked.get(c.clip_id)) for c in checked.clips]
    passed = random_clips_skipped(marks.count(("test", False, SKIPPED)))
    corpus = CorpusResult(
        source=listing.source,
        layout=listing.layout,
        task=listing.task,
        metric=listing.metric,
        clips=ClipCounts(used=len(readable), skipped=len(unreadable)),
        classes=dict(sorted(classes.items())),
        classes_not_in_test=sorted(classes.keys() - tested),
        split_by=checked.split_by,
        splits={split: SplitCounts(clips=sizes[split], labelled=known[split]) for split in SPLITS},
        high_clips=high_clips({entry.clip_id: facts for entry, facts in readable}),
        picked=Counter(split for split, has, mark in marks if has and mark in (SPREAD, UNSURE)),
        **Warned.of([*checked.warnings, *passed]),
        settings=CorpusSettings(
            max_seconds=listing.max_seconds,
            max_skipped=max_skipped,
            test_fraction=test_fraction,
            seed=seed,
        ),
    )
    return corpus.replace(sample=listing.sample) if listing.sample else corpus


def _listed(dataset: DatasetConfig, seed: int, job: Job) -> Listing:
    listing, tables = list_dataset(dataset), dataset.picked_in or []
    for table in (table for table in tables if not exists(table)):
        job.reporter.note(f"Warning: {table} is missing, so its picks may bias the score unseen.")
    if picks := picks_in(tables, listing.entries):
        marks = {e.clip_id: mark for e in listing.entries if (mark := picks.get(key_of(e)))}
        listing = replace(listing, picked=listing.picked | marks)
    listing = sampled(listing, dataset.max_clips, seed)
    if dataset.max_clips and not listing.sample:
        noun = TASKS[listing.task].drawn
        job.reporter.note(f"{job.title} has no more {noun} than max_clips, so all are read.")
    return listing

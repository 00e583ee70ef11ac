"""From a dataset of the config to clips.csv, skipped.csv and corpus.json."""

from collections import Counter
from dataclasses import replace
from functools import partial

from atlas.config import DatasetConfig
from atlas.corpora.clips import write_clips, write_csv
from atlas.corpora.discover import list_corpus
from atlas.corpora.listing import Listing
from atlas.corpora.text import normalise
from atlas.errors import InputError
from atlas.files import StrPath, write_json
from atlas.report.progress import Reporter


def with_choices(listing: Listing, metric: str | None, max_seconds: float | None) -> Listing:
    """Put the user's choices in place of the layout's own."""
    if listing.task == "transcribe" and max_seconds:
        raise InputError(
            f"{listing.source} is speech to transcribe, and max_seconds would cut it from its "
            "text. Remove --max-seconds, or the dataset's max_seconds."
        )
    if listing.task == "transcribe" and metric:
        raise InputError(
            f"{listing.source} is speech to transcribe, so its metric is not {metric}."
        )
    metric, max_seconds = metric or listing.metric, max_seconds or listing.max_seconds
    return replace(listing, metric=metric, max_seconds=max_seconds and float(max_seconds))


def list_dataset(dataset: DatasetConfig) -> Listing:
    listing = list_corpus(dataset.path, dataset.label, dataset.task, dataset.target)
    return with_choices(listing, dataset.metric, dataset.max_seconds)


def make_clips(
    name: str,
    listing: Listing,
    *,
    clips: StrPath,
    skipped: StrPath,
    corpus: StrPath,
    max_skipped: float,
    test_fraction: float,
    seed: int,
    threads: int,
    reporter: Reporter,
) -> None:
    from atlas.corpora.check import check_corpus, open_clips  # planning needs no decoder

    progress = partial(reporter.progress, f"Checking the clips of {name}")
    readable, unreadable = open_clips(listing, threads, progress)
    write_csv(skipped, ["path", "reason"], unreadable)
    checked = check_corpus(
        listing,
        readable,
        unreadable,
        max_skipped=max_skipped,
        test_fraction=test_fraction,
        seed=seed,
    )
    write_clips(clips, checked.clips)
    splits = {}
    for split in ("train", "validation", "test"):
        known = [
            bool(normalise(clip.transcript) if listing.task == "transcribe" else clip.label)
            for clip in checked.clips
            if clip.split == split
        ]
        splits[split] = {"clips": len(known), "labelled": sum(known)}
    classes = Counter(clip.label for clip in checked.clips if clip.label)
    tested = {clip.label for clip in checked.clips if clip.split == "test"}
    write_json(
        corpus,
        {
            "source": listing.source,
            "layout": listing.layout,
            "task": listing.task,
            "metric": listing.metric,
            "clips": {"used": len(readable), "skipped": len(unreadable)},
            "classes": dict(sorted(classes.items())),
            "classes_not_in_test": sorted(classes.keys() - tested),
            "split_by": checked.split_by,
            "splits": splits,
            "warnings": checked.warnings,
            "settings": {
                "max_seconds": listing.max_seconds,
                "max_skipped": max_skipped,
                "test_fraction": test_fraction,
                "seed": seed,
            },
        },
    )

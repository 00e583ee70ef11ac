"""The sounds and spectrograms of every page, under one limit on their size."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path

from atlas.audio import UnreadableClip
from atlas.audio.spans import Cut
from atlas.config import ReportConfig
from atlas.corpora.clips import read_clips
from atlas.corpora.reading import in_reading_order, openers
from atlas.files import Files, StrPath, publish
from atlas.record import Record
from atlas.report.excerpts import SEARCHED_SECONDS, shaded
from atlas.report.moments import feature_cards
from atlas.results import Skipped, of_kind
from atlas.stages.catalogue import CatalogueResult
from atlas.stages.frame_features import FrameFeaturesResult
from atlas.stages.probes import ProbesResult
from atlas.stages.selection import SelectionResult
from atlas.stages.shared import wanted
from atlas.stages.shared.answers import Answers
from atlas.stages.shared.calling import Job
from atlas.stages.shared.wanted import EVENTS, MISTAKES, MOMENTS, Wanted, queue
from atlas.stages.timeline import TimelineResult

# A page that is opened from disk may load a script, but may not fetch data.
SCRIPT = "window.EXCERPTS = new Map([\n{}]);\n"
AT_ONCE = 250  # excerpts that one pass over the recordings makes

Sound = tuple[str, str, list[str]]  # its script, its key there, and its data URLs


@dataclass(frozen=True)
class Shown:
    """What the pages show. records, probes and selections: one of each for every cell."""

    clips: Files
    catalogues: list[CatalogueResult | Skipped]
    timelines: list[TimelineResult]
    frame_features: list[FrameFeaturesResult | Skipped] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    probes: Files = ()
    selections: Files = ()

    @property
    def browsed(self) -> list[CatalogueResult]:
        return of_kind(self.catalogues, CatalogueResult)

    @property
    def framed(self) -> list[FrameFeaturesResult]:
        return of_kind(self.frame_features, FrameFeaturesResult)

    def scripts(self) -> Iterator[str]:
        yield from (one.dataset for one in self.browsed)
        yield from (MOMENTS + one.dataset for one in self.framed)
        yield from (MISTAKES + record.dataset for record in self.records)
        yield from (EVENTS + one.dataset for one in self.timelines)

    def sounds(self, seconds: float, threads: int) -> Iterator[Sound]:
        """Events come first, and then the mean spectrograms. The other kinds take turns."""
        events = chain.from_iterable(map(wanted.of_events, self.timelines))
        yield from _made(queue(events), threads)
        lists = {Path(path).parent.name: path for path in self.clips}
        listed = cache(lambda dataset: {c.clip_id: c for c in read_clips(lists[dataset])})
        moments: list[Wanted] = []
        for found in self.framed:
            cards = feature_cards(found, listed(found.dataset))
            moments += wanted.of_moments(found.dataset, cards)
            means = {c.mean_key: c.facts.spectrogram.shades for c in cards if c.facts}.items()
            yield from ((MOMENTS + found.dataset, key, ["", shaded(mean)]) for key, mean in means)
        tops = (wanted.of_top_clips(one, listed(one.dataset), seconds) for one in self.browsed)
        kinds = moments, self._mistakes(lists, seconds), chain.from_iterable(tops)
        turns = chain.from_iterable(zip_longest(*map(queue, kinds)))
        yield from _made(filter(None, turns), threads)

    def _mistakes(self, lists: Mapping[str, StrPath], seconds: float) -> Iterator[Wanted]:
        """One cell's answers are held at a time."""
        for record, path, choice in zip(self.records, self.probes, self.selections, strict=True):
            if (probes := ProbesResult.read(path)).test:
                answers = Answers(lists[record.dataset], probes, SelectionResult.read(choice))
                yield from wanted.of_mistakes(record, answers, seconds)


def excerpts(out: StrPath, shown: Shown, limits: ReportConfig, job: Job) -> None:
    """Write a script for each dataset and kind of page, which the dataset's encoders share."""
    lines: dict[str, list[str]] = {script: [] for script in shown.scripts()}
    room = limits.audio_mb * 1e6 - len(lines) * len(SCRIPT)
    sounds = shown.sounds(limits.excerpt_seconds, job.threads) if limits.audio_mb else ()
    for script, key, made in sounds:
        if (room := room - len(line := json.dumps([key, made]) + ",\n")) < 0:
            break
        lines[script].append(line)
    with publish(out) as draft:
        draft.mkdir()
        for script, own in lines.items():
            (path := draft / f"{script}.js").parent.mkdir(exist_ok=True)
            path.write_text(SCRIPT.format("".join(own)), encoding="ascii")


def _made(queued: Iterable[Wanted], threads: int) -> Iterator[Sound]:
    waiting = iter(queued)
    while part := list(islice(waiting, AT_ONCE)):
        ordered = in_reading_order(part)
        with ThreadPoolExecutor(threads) as pool:
            found = pool.map(_make, ordered, openers(ordered, SEARCHED_SECONDS))
            made = dict(zip(ordered, found, strict=True))
        yield from ((one.script, one.key, made[one]) for one in part if made[one])


def _make(one: Wanted, opener: Callable[[], Path | Cut]) -> list[str]:
    """What has gone since is shown without a sound."""
    with suppress(UnreadableClip):
        return one.make(opener())
    return []

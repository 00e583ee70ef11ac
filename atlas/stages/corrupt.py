"""From clips to a store for each corruption, by the extraction and cache of clean audio."""

from dataclasses import asdict
from functools import lru_cache, partial
from itertools import cycle
from pathlib import Path

from atlas.analyses.corruptions import UNITS, Corruption, Noises
from atlas.audio import Wave, inspect_audio, load_audio
from atlas.config import CorruptionsConfig
from atlas.corpora.clips import Clip
from atlas.corpora.folders import audio_files
from atlas.encoders.agreement import Agreement
from atlas.errors import InputError
from atlas.files import Files, Json, StrPath, fingerprint, publish
from atlas.limits import NOISE_SECONDS
from atlas.results import Made, Result
from atlas.stages.shared.budget import sample_clips
from atlas.stages.shared.cells import Dataset
from atlas.stages.shared.extraction import Extraction
from atlas.stages.shared.sharding import Gathered, Receipt, Share

INDEX = "index.json"


class CorruptedIndex(Result, Made):
    corruptions: list[Corruption]
    test: list[str]  # clip ids, which every store has
    sample: list[str]  # of which a store may have only some
    readout: str
    agreement: Agreement | None = None


class Suite:
    """The clips that are corrupted, and how."""

    def __init__(
        self,
        data: Dataset,
        suite: CorruptionsConfig,
        protocol: str,
        seed: int,
        version: tuple[int, int],
    ) -> None:
        self.seed, (test, sample) = seed, _choose(data, protocol, suite.sample, seed)
        kept = sample_clips(test, suite.budget(len(data.clips), protocol), seed)
        self.test, self.sample = {test[place].clip_id for place in kept}, set(sample)
        self.noises, recordings = read_noises(suite.noise_folder)
        strengths = dict(suite) | {"own_noise": suite.noise if self.noises else []}
        self.corruptions: dict[Corruption, Json] = {}  # each with all that decides its audio
        for one in (Corruption(kind, x) for kind in UNITS for x in strengths[kind]):
            self.corruptions[one] = asdict(one) | {"seed": seed, "method": version[0]}
            self.corruptions[one] |= {"recordings": recordings} if one.kind == "own_noise" else {}
        # V takes only the mean over the corruptions, so under a budget they share its clips.
        turns = _dealt(sample, len(self.corruptions)) if len(kept) < len(test) else [self.sample]
        by_id = {clip.clip_id: clip for clip in data.clips}
        self.clips = {
            one: [by_id[name] for name in data.clip_ids if name in self.test or name in own]
            for one, own in zip(self.corruptions, cycle(turns))
        }

    def edit(self, corruption: Corruption, clip: Clip, wave: Wave, rate: int) -> Wave:
        return corruption.apply(wave, rate, [self.seed, int(clip.sha256, 16)], self.noises)


def corrupt(todo: Suite, extraction: Extraction, corrupted: StrPath, receipts: Files = ()) -> None:
    """The folder `corrupted` gets the stores, and an index of them."""
    gathered = Gathered(receipts, extraction.job, partial(fill, todo, extraction))
    with publish(corrupted) as draft:
        for corruption, how in todo.corruptions.items():
            store = draft / f"{corruption.name}.zarr"
            gathered.write(store, todo.clips[corruption], corruption=how)
        CorruptedIndex(
            corruptions=list(todo.corruptions),
            test=sorted(todo.test),
            sample=sorted(todo.sample),
            **gathered.provenance,
        ).write(draft / INDEX)


def fill(todo: Suite, extraction: Extraction, share: Share) -> Receipt:
    extractor, clips = extraction.start(), [share.of(own) for own in todo.clips.values()]
    report = extraction.job.progress(f"Corrupting {extraction.job.title}")

    def progress(place: int, done: float, total: float) -> None:
        if done < total:  # the end is reported once, whichever parts were in the cache
            report(place + done / total, len(todo.corruptions))

    kinds = [{"corruption": how} for how in todo.corruptions.values()]
    caches = extractor.caches([[clip.sha256 for clip in own] for own in clips], kinds)
    for place, (one, cached, own) in enumerate(zip(todo.corruptions, caches, clips, strict=True)):
        extractor.fill(cached, own, partial(progress, place), partial(todo.edit, one))
    report(1, 1)
    return extractor.receipt(max(clips, key=len, default=[]))


def _dealt(names: list[str], hands: int) -> list[set[str]]:
    """With fewer names than hands, there are only as many hands as names."""
    return [set(names[first::hands]) for first in range(min(hands, len(names)))]


def _choose(data: Dataset, protocol: str, count: int, seed: int) -> tuple[list[Clip], list[str]]:
    """Return the test clips, and the ids of some others, from validation before train."""
    pairs = list(zip(data.clips, data.design(protocol).main.splits, strict=True))
    others = [
        (s == "train", fingerprint([seed, c.sha256]), c.clip_id) for c, s in pairs if s != "test"
    ]
    test = [clip for clip, split in pairs if split == "test"]
    return test, [clip_id for *_, clip_id in sorted(others)[:count]]


def read_noises(folder: str | None) -> tuple[Noises, str]:
    """Return the recordings, in an order that their names do not change, and a hash of them all."""
    files = {}
    for path in audio_files(Path(folder)) if folder else ():
        facts = inspect_audio(path, NOISE_SECONDS)
        if facts.silent:
            raise InputError(f"{path} is silent, so it cannot be added as noise. Remove it.")
        files[facts.sha256] = path
    load = lru_cache(8)(partial(load_audio, max_seconds=NOISE_SECONDS))
    return [partial(load, files[key]) for key in sorted(files)], fingerprint(sorted(files))

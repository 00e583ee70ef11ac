"""From clips to a store for each corruption, by the extraction and cache of clean audio."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from atlas.analyses.corruptions import UNITS, Corruption, Noises
from atlas.audio import Wave, inspect_audio, load_audio
from atlas.corpora.clips import Clip, read_clips
from atlas.corpora.folders import audio_files
from atlas.errors import InputError
from atlas.files import Json, StrPath, fingerprint, publish, write_json
from atlas.limits import NOISE_SECONDS
from atlas.report.progress import Reporter
from atlas.stages import VERSIONS
from atlas.stages.arrays import Dataset
from atlas.stages.extract import Extractor


def make_corrupted(
    title: str,
    *,
    clips: StrPath,
    out: StrPath,
    suite: Json,
    protocol: str,
    seed: int,
    reporter: Reporter,
    **extraction: Any,
) -> None:
    """suite: the config's `corruptions`. `out` gets the stores, and index.json to list them."""
    extractor, rows = Extractor(**extraction), read_clips(clips)
    test, sample = _choose(Dataset(clips), rows, protocol, suite["sample"], seed)
    chosen = [clip for clip in rows if clip.clip_id in test or clip.clip_id in sample]
    noises, recordings = read_noises(suite["noise_folder"])
    strengths: Json = suite | {"own_noise": suite["noise"] if noises else []}
    corruptions = [Corruption(kind, x) for kind in UNITS for x in strengths[kind]]
    task = f"Corrupting {title}"

    def progress(place: int, done: float, total: float) -> None:
        if done < total:  # the end is reported once, whichever parts were in the cache
            reporter.progress(task, place + done / total, len(corruptions))

    def edit(corruption: Corruption, clip: Clip, wave: Wave, rate: int) -> Wave:
        return corruption.apply(wave, rate, [seed, int(clip.sha256, 16)], noises)

    with publish(out) as draft:
        for place, corruption in enumerate(corruptions):
            how = asdict(corruption) | {"seed": seed, "method": VERSIONS["corrupt"]}
            how |= {"recordings": recordings} if corruption.kind == "own_noise" else {}
            cached = extractor.cache([clip.sha256 for clip in chosen], corruption=how)
            extractor.fill(cached, chosen, partial(progress, place), partial(edit, corruption))
            extractor.write(draft / f"{corruption.name}.zarr", cached, chosen, corruption=how)
        listed: Json = {"corruptions": list(map(asdict, corruptions))}
        listed |= {"test": sorted(test), "sample": sorted(sample)}
        write_json(draft / "index.json", listed | extractor.provenance)
    reporter.progress(task, 1, 1)


def _choose(
    dataset: Dataset, rows: Sequence[Clip], protocol: str, count: int, seed: int
) -> tuple[set[str], set[str]]:
    """Return the test clips, and a sample of the others, from validation before train."""
    splits = dataset.design(protocol).main.splits[np.argsort(dataset.order)]
    pairs = list(zip(rows, splits, strict=True))
    others = [
        (s == "train", fingerprint([seed, c.sha256]), c.clip_id) for c, s in pairs if s != "test"
    ]
    test = {clip.clip_id for clip, split in pairs if split == "test"}
    return test, {clip_id for *_, clip_id in sorted(others)[:count]}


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

"""From clips to descriptors.safetensors, by way of the cache."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from threadpoolctl import threadpool_limits

from atlas.analyses.descriptors import FAMILIES, FEATURES, RATE, describe
from atlas.audio import load_audio
from atlas.corpora.clips import Clip, read_clips
from atlas.errors import InputError
from atlas.files import StrPath, check_format, publish, read_json, sha256_file, stamp
from atlas.limits import MAX_SECONDS
from atlas.report.progress import Reporter
from atlas.stages import VERSIONS
from atlas.stores.cache import ClipCache, Vectors
from atlas.stores.work import digest


def make_descriptors(
    name: str,
    *,
    clips: StrPath,
    corpus: StrPath,
    out: StrPath,
    cache: StrPath,
    threads: int,
    reporter: Reporter,
) -> None:
    """Write a (clips, features) array for each family. Each value of the metadata is JSON."""
    rows, librosa = read_clips(clips), version("librosa")
    max_seconds = read_json(corpus)["settings"]["max_seconds"]
    settings = {"sample_rate": RATE, "max_seconds": max_seconds}
    keys = [clip.sha256 for clip in rows]
    identity = {"descriptors": VERSIONS["descriptors"], "librosa": librosa, **settings}
    cached = ClipCache(Path(cache), identity, keys)
    missing = list({clip.sha256: clip for clip in rows if clip.sha256 not in cached}.values())
    if served := sum(key in cached for key in keys):
        reporter.note(f"Descriptors of {name}: {served} of {len(rows)} clips are in the cache.")
    if missing:
        cached.add(_with_progress(name, missing, max_seconds, threads, reporter))
    made = stamp({"features": FEATURES, "settings": settings})
    made["versions"]["librosa"] = librosa
    arrays = dict(zip(FAMILIES, cached.layers(keys), strict=True))
    made["sha256"] = digest(*arrays.values())
    with publish(out) as draft:
        draft.write_bytes(save(arrays, {key: json.dumps(value) for key, value in made.items()}))


def read_descriptors(path: StrPath) -> dict[str, NDArray[np.float32]]:
    """Return each family's (clips, features) array, with rows as in clips.csv."""
    try:
        with safe_open(path, "numpy") as file:
            made = {key: json.loads(value) for key, value in (file.metadata() or {}).items()}
            check_format(made, path)
            arrays = {family: file.get_tensor(family) for family in FAMILIES}
    except (SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and run again.") from error
    if "sha256" in made and made["sha256"] != digest(*arrays.values()):  # the key is optional
        raise InputError(f"{path} is damaged (its values have changed). Delete it and run again.")
    return arrays


def _with_progress(
    name: str, clips: Sequence[Clip], max_seconds: float | None, threads: int, reporter: Reporter
) -> Iterator[tuple[str, Vectors]]:
    work = list(accumulate(clip.seconds for clip in clips))
    task = f"Describing the clips of {name}"
    reporter.progress(task, 0, work[-1])
    described = _describe_all(clips, max_seconds, threads)
    for clip, done, vectors in zip(clips, work, described, strict=True):
        yield clip.sha256, vectors
        reporter.progress(task, done, work[-1])


def _describe_all(
    clips: Sequence[Clip], max_seconds: float | None, threads: int
) -> Iterator[Vectors]:
    """Yield in order. The threads together hold no more audio than the longest clip allowed."""
    describe(np.zeros(RATE, np.float32))  # librosa loads on first use, best done by one thread
    queue: deque[tuple[float, Future[Vectors]]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for clip in clips:
            while queue and (
                len(queue) >= 2 * threads
                or clip.seconds + sum(seconds for seconds, _ in queue) > MAX_SECONDS
            ):
                yield queue.popleft()[1].result()
            queue.append((clip.seconds, pool.submit(_describe_clip, clip, max_seconds)))
        while queue:
            yield queue.popleft()[1].result()


def _describe_clip(clip: Clip, max_seconds: float | None) -> Vectors:
    wave = load_audio(Path(clip.path), RATE, max_seconds)
    # Else the cache would keep these vectors under the hash of other audio.
    if sha256_file(clip.path) != clip.sha256:
        raise InputError(f"{clip.path} has changed since it was checked. Run this again.")
    described = describe(wave)
    return [described[family] for family in FAMILIES]

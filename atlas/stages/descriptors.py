"""From clips to descriptors.safetensors, by way of the cache."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import metadata
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from threadpoolctl import threadpool_limits

from atlas.analyses.descriptors import FAMILIES, FEATURES, RATE, describe
from atlas.audio import Wave
from atlas.compiling import compiler_lock
from atlas.corpora.clips import Clip, read_clips
from atlas.corpora.reading import in_reading_order, loaders
from atlas.errors import InputError
from atlas.files import StrPath, check_format, publish, stamp
from atlas.limits import MAX_SECONDS
from atlas.stages.clips import CorpusResult
from atlas.stages.shared.calling import Job
from atlas.stages.shared.cells import Dataset
from atlas.stores.cache import ClipCache, Vectors
from atlas.stores.work import digest


def descriptors(clips: StrPath, corpus: CorpusResult, out: StrPath, version: int, job: Job) -> None:
    """Write a (clips, features) array for each family. Each value of the metadata is JSON."""
    rows, librosa = read_clips(clips), metadata.version("librosa")
    max_seconds = corpus.settings.max_seconds
    settings = {"sample_rate": RATE, "max_seconds": max_seconds}
    keys = [clip.sha256 for clip in rows]
    identity = {"descriptors": version, "librosa": librosa, **settings}
    cached = ClipCache(Path(job.cache), identity, keys)
    missing = in_reading_order([*{c.sha256: c for c in rows if c.sha256 not in cached}.values()])
    if served := sum(key in cached for key in keys):
        held = f"{served} of {len(rows)} clips are in the cache"
        job.reporter.remark(f"Descriptors of {job.title}: {held}.")
    if missing:
        cached.add(_with_progress(missing, max_seconds, job))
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


def families_of(dataset: Dataset, path: StrPath) -> dict[str, NDArray[np.float32]]:
    """Return the same, with rows as in the dataset's arrays."""
    return {family: values[dataset.order] for family, values in read_descriptors(path).items()}


def _with_progress(
    clips: Sequence[Clip], max_seconds: float | None, job: Job
) -> Iterator[tuple[str, Vectors]]:
    work = list(accumulate(clip.seconds for clip in clips))
    progress = job.progress(f"Describing the clips of {job.title}")
    progress(0, work[-1])
    with compiler_lock():
        describe(np.random.default_rng(0).random(RATE, np.float32))
    described = _describe_all(clips, max_seconds, job.threads)
    for clip, done, vectors in zip(clips, work, described, strict=True):
        yield clip.sha256, vectors
        progress(done, work[-1])


def _describe_all(
    clips: Sequence[Clip], max_seconds: float | None, threads: int
) -> Iterator[Vectors]:
    """Yield in order. The threads together hold no more audio than the longest clip allowed."""
    queue: deque[tuple[float, Future[Vectors]]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for clip, load in zip(clips, loaders(clips, max_seconds), strict=True):
            while queue and (
                len(queue) >= 2 * threads
                or clip.seconds + sum(seconds for seconds, _ in queue) > MAX_SECONDS
            ):
                yield queue.popleft()[1].result()
            queue.append((clip.seconds, pool.submit(_describe_clip, load)))
        while queue:
            yield queue.popleft()[1].result()


def _describe_clip(load: Callable[[int], Wave]) -> Vectors:
    described = describe(load(RATE))
    return [described[family] for family in FAMILIES]

"""What only loading an encoder tells, kept in the cache so that all jobs share it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from heapq import nsmallest

import numpy as np

from atlas.audio import Wave
from atlas.checks.encoders import agreement_warnings
from atlas.corpora.clips import Clip, read_clips
from atlas.corpora.reading import beginning
from atlas.encoders.agreement import Agreement
from atlas.encoders.base import Encoder
from atlas.encoders.checked import MOST_TRIED, Loader
from atlas.encoders.cost import Windowing
from atlas.errors import InputError
from atlas.files import StrPath, read_json, write_json
from atlas.stages.shared.calling import Job
from atlas.stores.cache import folder_of
from atlas.stores.work import shared_work

FILE = "agreement.json"


def known_verdict(loader: Loader, job: Job) -> Agreement | None:
    if not loader.has_reference:
        return loader.unchecked()
    with suppress(FileNotFoundError, InputError, ValueError):  # a damaged one is made again
        return Agreement.model_validate(read_json(folder_of(job.cache, loader.key) / FILE))
    return None


def verdict(loader: Loader, clips: StrPath, job: Job) -> Agreement:
    """The first job compares, and any others wait for it."""
    if known := known_verdict(loader, job):
        return known
    with shared_work(job.cache, loader.key) as work:
        if known := known_verdict(loader, job):
            return known
        progress = job.progress(f"Comparing {job.title} with plain transformers")
        progress(0, 1)
        # The same clips whichever job comes first, and none of test's if there are others.
        distinct = {clip.sha256: clip for clip in read_clips(clips)}.values()
        chosen = nsmallest(MOST_TRIED, distinct, lambda clip: (clip.split != "train", clip.sha256))
        found = loader.check(partial(_cropped, clip) for clip in chosen)
        progress(1, 1)
        if not found.reference_failed:
            write_json(work.folder / FILE, found.model_dump())
    for text in agreement_warnings(found):
        job.reporter.note(f"{job.title}: {text}")
    return found


def windowing(loader: Loader, job: Job, encoder: Callable[[], Encoder]) -> Windowing:
    with shared_work(job.cache, loader.key | {"windowing": 1}) as work:
        if not (found := work.read("windowing")):
            work.write("windowing", found := {"fields": np.array(Windowing.of(encoder()), int)})
    return Windowing(*found["fields"].tolist())


def _cropped(clip: Clip, rate: int, seconds: float) -> Wave:
    return beginning(clip, rate, min(seconds, clip.seconds))

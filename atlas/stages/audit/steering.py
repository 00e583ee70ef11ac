"""Whether a class-difference vector at a layer moves the last layer's answer."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.steering import judge_trials, plan_trials
from atlas.corpora.clips import Clip, read_clips
from atlas.files import Json, StrPath, fingerprint
from atlas.report.progress import Reporter
from atlas.stages import VERSIONS
from atlas.stages.audit import resolve
from atlas.stages.audit.subject import Subject
from atlas.stages.depth import NotApplicable
from atlas.stores.work import digest, shared_work


def steering(
    *,
    layer: str,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    selection: StrPath,
    strengths: Sequence[float],
    max_clips: int,
    title: str,
    reporter: Reporter,
    **extraction: Any,
) -> Json:
    number, subject = resolve(layer, selection), Subject(store, clips, probes)
    subject.need_scores()
    if not strengths:
        raise NotApplicable("The config lists no steering strengths.")
    x, classes, fitted = subject.layer(number), subject.classes, subject.fitted
    rows, final = subject.sample(subject.tested, max_clips), subject.store.layers[-1]
    trials = plan_trials(x[fitted], classes[fitted], classes[rows], subject.seed)
    offsets = trials.offsets(strengths)
    if number == final:  # no block is left, and the mean of the frames moves by the offset
        steered = x[rows, None] + offsets
    else:
        listed = read_clips(clips)
        chosen = [listed[subject.order[row]] for row in rows]
        progress = partial(reporter.progress, f"Steering {title}")
        steered = _through_the_blocks(chosen, number, offsets, progress, extraction)
    predicted = subject.probe(subject.layer(final)).predict(steered)
    return {
        "layer": number,
        "steering": list(map(asdict, judge_trials(trials, strengths, predicted))),
        **subject.made(strengths=strengths, max_clips=max_clips),
    }


def _through_the_blocks(
    clips: Sequence[Clip], layer: int, offsets: NDArray, progress: Any, extraction: Json
) -> NDArray[np.float32]:
    """Return the last layer's (clips, edits, width) vectors."""
    from atlas.encoders.steering import steer  # the last layer needs no torch
    from atlas.stages.extract import Extractor

    extractor = Extractor(**extraction)
    keys = [fingerprint([c.sha256, digest(edits)]) for c, edits in zip(clips, offsets, strict=True)]
    with shared_work(extractor.root, {"steering": fingerprint(keys)}):
        how = {"layer": layer, "edits": offsets.shape[1], "method": VERSIONS["steering"]}
        cached = extractor.cache(keys, steering=how)
        if todo := [row for row, key in enumerate(keys) if key not in cached]:
            missing = [clips[row] for row in todo]
            sources, batch = extractor.sources(missing), extractor.batch_seconds
            vectors = steer(extractor.encoder, sources, layer, offsets[todo], batch)
            vectors = extractor.reported(missing, vectors, progress)
            cached.add(zip([keys[row] for row in todo], vectors, strict=True))
    return np.stack(list(cached.layers(keys)), axis=1)

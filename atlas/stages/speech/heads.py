"""From a layer's frames to its CTC head, its error rates and its hypotheses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, astuple
from functools import partial
from pathlib import Path

import numpy as np

from atlas.analyses.error_rates import count_errors
from atlas.analyses.head import Head, frames_needed
from atlas.corpora.clips import Clip, write_csv
from atlas.errors import InputError
from atlas.files import Json, StrPath, fingerprint
from atlas.report.progress import Reporter
from atlas.stages import VERSIONS
from atlas.stages.depth import NotApplicable, made_from
from atlas.stages.speech import Spoken, read_spoken, resolve
from atlas.stores.frames import FrameStore
from atlas.stores.heads import save_head
from atlas.stores.work import Arrays, shared_work

COLUMNS = ["seed", "split", "clip_id", "reference", "hypothesis"]
COLUMNS += ["character_errors", "characters", "word_errors", "words"]
WEIGHTS = ("mean", "scale", "weight", "bias")
CHECKS = ("steps", "loss", "cer", "written")
OUTCOMES = ("converged", "still improving", "mostly blanks")


def asr(
    *,
    layer: str,
    frames: StrPath,
    clips: StrPath,
    geometry: Sequence[StrPath],
    head: StrPath,
    hypotheses: StrPath,
    schedule: Json,
    seeds: Sequence[int],
    title: str,
    reporter: Reporter,
    cache: StrPath,
    device: str,
) -> Json:
    """Also write the table `hypotheses`, and the first seed's head to the folder `head`."""
    Path(head).mkdir(parents=True, exist_ok=True)
    write_csv(hypotheses, COLUMNS, [])
    number, spoken = resolve(layer, geometry), read_spoken(clips)
    store, given = FrameStore(Path(frames).parent, number), len(spoken["train"])
    spoken["train"] = [
        (c, t) for c, t in spoken["train"] if frames_needed(t) <= store.frames[c.sha256]
    ]
    if not spoken["train"]:
        raise NotApplicable("Every train transcript has more characters than its audio has frames.")
    data = [[(clip.sha256, text) for clip, text in spoken[s]] for s in ("train", "validation")]
    identity = {"head": VERSIONS["asr"], "frames": store.attrs["identity"], "layer": number}
    identity |= {"data": fingerprint(data), **schedule}
    made = {"layer": number, **made_from(store.attrs, schedule=schedule, seeds=seeds)}
    characters = sorted({letter for _, text in spoken["train"] for letter in text})
    runs, table = [], []
    for seed in seeds:
        progress = partial(reporter.progress, f"Training a head of {title}, seed {seed}")
        with shared_work(cache, identity | {"seed": seed}) as work:
            if not (kept := work.read("result")):
                work.write(
                    "result", kept := _train(store, spoken, schedule, seed, device, progress)
                )
        trained = Head(characters, *(kept[name] for name in WEIGHTS))
        if seed == seeds[0]:
            save_head(head, trained, {"seed": seed, "data": identity["data"], **made})
        run = {"seed": seed, "outcome": OUTCOMES[kept["outcome"][0]]}
        run["checks"] = dict(zip(CHECKS, kept["checks"].T.tolist(), strict=True))
        for split in ("validation", "test"):
            ids, texts = [clip.clip_id for clip, _ in spoken[split]], [t for _, t in spoken[split]]
            heard = dict(_transcribed(trained, store, spoken[split]))
            written = [heard[row] for row in range(len(texts))]
            run[split] = asdict(errors := count_errors(texts, written))
            rows = zip(ids, texts, written, *astuple(errors), strict=True)
            table += [(seed, split, *row) for row in sorted(rows)]
        runs.append(run)
    write_csv(hypotheses, COLUMNS, table)
    counts = {"train_clips": len(spoken["train"]), "too_short": given - len(spoken["train"])}
    return {**made, **counts, "characters": characters, "data": identity["data"], "runs": runs}


def _transcribed(
    head: Head, store: FrameStore, pairs: Sequence[tuple[Clip, str]]
) -> Iterator[tuple[int, str]]:
    for row, frames in store.stream([clip.sha256 for clip, _ in pairs], [0]):
        yield row, head.transcribe(frames)


def _train(
    store: FrameStore,
    spoken: Spoken,
    schedule: Json,
    seed: int,
    device: str,
    progress: Callable[[float, float], None],
) -> Arrays:
    from atlas.analyses import ctc  # a head that is in the cache needs no torch
    from atlas.encoders.hardware import exact_float32, pick_device

    def stream(split: str, order: Sequence[int]) -> Iterator[ctc.Utterance]:
        keys = [clip.sha256 for clip, _ in spoken[split]]
        return ((x, spoken[split][row][1]) for row, x in store.stream(keys, order))

    streams = partial(stream, "train"), partial(stream, "validation")
    with exact_float32():
        head, checks, converged = ctc.train_head(
            *streams, ctc.Schedule(**schedule), seed, pick_device(device), progress
        )
    history = np.array(list(map(astuple, checks)))
    if not np.isfinite(history).all():
        raise InputError("Training gave NaN or infinity. Set a smaller asr.learning_rate.")
    outcome = 2 if ctc.best_check(checks).written < ctc.SILENT else int(not converged)
    arrays = {name: getattr(head, name) for name in WEIGHTS}
    return arrays | {"checks": history, "outcome": np.array([outcome])}

"""From clips and a checkpoint to an activation store, by way of the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import accumulate
from pathlib import Path

from atlas.audio import Wave, load_audio
from atlas.corpora.clips import Clip, read_clips
from atlas.encoders.base import Encoder
from atlas.encoders.extraction import Source, Vectors, extract, work_seconds
from atlas.encoders.families import adapter
from atlas.encoders.hardware import pick_device, pick_dtype
from atlas.errors import InputError
from atlas.files import StrPath, read_json, sha256_file
from atlas.report.progress import Reporter
from atlas.stages import VERSIONS
from atlas.stages.checkpoint import read_checkpoint
from atlas.stores.activations import write_store
from atlas.stores.cache import ClipCache


def make_store(
    title: str,
    *,
    checkpoint: StrPath,
    clips: StrPath,
    corpus: StrPath,
    store: StrPath,
    cache: StrPath,
    precision: str,
    whisper_window: str,
    device: str,
    batch_seconds: float | None,
    reporter: Reporter,
) -> None:
    """`title` names the encoder and the dataset in messages."""
    weights, rows = read_checkpoint(checkpoint), read_clips(clips)
    corpus_settings = read_json(corpus)["settings"]
    max_seconds = corpus_settings["max_seconds"]
    place = pick_device(device)
    dtype = pick_dtype(precision, place)
    settings = {
        "dtype": str(dtype).removeprefix("torch."),
        "whisper_window": whisper_window if weights.family == "whisper" else None,
        "max_seconds": max_seconds,
    }
    keys = [clip.sha256 for clip in rows]
    identity = {"weights": weights.sha256, "method": VERSIONS["extract"], **settings}
    cached = ClipCache(Path(cache), identity, keys)
    missing = list({clip.sha256: clip for clip in rows if clip.sha256 not in cached}.values())
    if served := sum(key in cached for key in keys):
        reporter.note(f"{title}: {served} of {len(rows)} clips are in the cache.")
    if missing:
        encoder = adapter(weights.family).load(
            weights.folder(), place, dtype, whisper_window=whisper_window
        )
        if settings["whisper_window"] == "padded":
            _suggest_trimming(title, encoder, missing, reporter)
        cached.add(_encode(title, encoder, missing, max_seconds, batch_seconds, reporter))
    provenance = {
        "checkpoint": asdict(weights),
        "readout": adapter(weights.family).readout,
        "settings": {"precision": precision, **settings, "seed": corpus_settings["seed"]},
    }
    clip_ids = [clip.clip_id for clip in rows]
    write_store(store, clip_ids, lambda part: cached.layers(keys[part]), provenance)


def _suggest_trimming(
    title: str, encoder: Encoder, clips: Sequence[Clip], reporter: Reporter
) -> None:
    heard = sum(clip.seconds for clip in clips)
    padding = 1 - heard / sum(work_seconds(encoder, clip.seconds) for clip in clips)
    if padding > 0.5:
        reporter.note(
            f"{title}: {padding:.0%} of Whisper's frames are padding. --whisper-window trimmed "
            "skips them and is far faster, but it is another function of the audio, and its best "
            "layer can differ."
        )


def _encode(
    title: str,
    encoder: Encoder,
    clips: Sequence[Clip],
    max_seconds: float | None,
    batch_seconds: float | None,
    reporter: Reporter,
) -> Iterator[tuple[str, Vectors]]:
    def load(clip: Clip, rate: int) -> Wave:
        wave = load_audio(Path(clip.path), rate, max_seconds)
        # Else the cache would keep this vector under the hash of other audio.
        if sha256_file(clip.path) != clip.sha256:
            raise InputError(f"{clip.path} has changed since it was checked. Run this again.")
        return wave

    sources = (Source(clip.path, clip.seconds, partial(load, clip)) for clip in clips)
    work = list(accumulate(work_seconds(encoder, clip.seconds) for clip in clips))
    task = f"Extracting {title}"
    reporter.progress(task, 0, work[-1])
    vectors = extract(encoder, sources, batch_seconds=batch_seconds)
    for clip, done, layers in zip(clips, work, vectors, strict=True):
        yield clip.sha256, layers
        reporter.progress(task, done, work[-1])

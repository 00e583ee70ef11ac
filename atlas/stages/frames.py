"""From transcribed clips to a store of the frames of the layers that get a head."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from atlas.corpora.clips import Clip
from atlas.errors import InputError, RunError
from atlas.files import Files, Json, StrPath
from atlas.results import NotApplicable
from atlas.stages.geometry import GeometryResult
from atlas.stages.shared.extraction import Extraction
from atlas.stages.shared.sharding import Gathered, Receipt, Share
from atlas.stages.shared.spoken import read_spoken, resolve
from atlas.stores.cache import Vectors
from atlas.stores.frames import FrameWriter

if TYPE_CHECKING:  # assembling the work of shards needs no torch
    from atlas.stages.shared.extractor import Extractor

HEADROOM = 1.05  # for the other results


class Wanted:
    """The frames that the store is to hold."""

    def __init__(
        self,
        clips: StrPath,
        extraction: Extraction,
        geometry: GeometryResult | None,
        parts: StrPath,
        asked: list[str],
        version: tuple[int, int],
    ) -> None:
        """geometry: None if all layers are asked for. The pass then fills the clip cache too.

        parts: the store's zarr.json, which lists them.
        """
        self.folder, self.fills_cache = Path(parts).parent, not geometry
        self.spoiled = extraction.spoiled
        self.clips: list[Clip] = []
        self.layers: set[int] = set()
        with suppress(NotApplicable):
            self.clips = [clip for pairs in read_spoken(clips).values() for clip, _ in pairs]
        for one in asked if self.clips else ():
            with suppress(NotApplicable):
                self.layers.add(resolve(one, geometry))
        self.dtype = np.dtype("float32" if extraction.precision == "float32" else "float16")
        self.also = {"stored": self.dtype.name, "method": version[::-1]}

    def writer(self, identity: Json, share: Share) -> FrameWriter:
        keys = [clip.sha256 for clip in share.of(self.clips)]
        how = identity | self.also, sorted(self.layers), keys
        return FrameWriter(self.folder, *how, shard=share.count > 1, spoiled=self.spoiled(identity))


def frames(wanted: Wanted, extraction: Extraction, receipts: Files = ()) -> None:
    """With the receipts of shards, this only assembles the store."""
    gathered = Gathered(receipts, extraction.job, lambda share: fill(wanted, extraction, share))
    if receipts:
        writer = wanted.writer(gathered.identity, Share())
        writer.tidy()
        gathered.check_whole(writer.take_over(), wanted.folder)
        writer.finish(gathered.provenance)


def fill(wanted: Wanted, extraction: Extraction, share: Share) -> Receipt:
    extractor, clips = extraction.start(), share.of(wanted.clips)
    (writer,) = extractor.stores(lambda identity: [wanted.writer(identity, share)])
    writer.tidy()
    if missing := [clip for clip in clips if writer.lacking(clip.sha256)]:
        _extract(extractor, missing, writer, wanted)
    writer.finish(extractor.provenance)
    return extractor.receipt(clips)


def _extract(
    extractor: "Extractor", clips: list[Clip], writer: FrameWriter, wanted: Wanted
) -> None:
    from atlas.encoders.frames import extract_frames

    job, dtype = extractor.job, wanted.dtype
    needed = {layer for clip in clips for layer in writer.lacking(clip.sha256)}
    size = _check_disk(extractor, clips, writer, dtype)
    stored = f"frames of {len(needed)} layers will take {size / 1e9:.2g} GB"
    job.reporter.remark(f"{job.title}: {stored}.")
    found = extract_frames(extractor.encoder, extractor.sources(clips), needed, job.batch_seconds)
    cached = extractor.cache([clip.sha256 for clip in clips])
    whole = wanted.fills_cache and max(needed) == max(wanted.layers)

    def written() -> Iterator[tuple[str, Vectors]]:
        progress = job.progress(f"Extracting the frames of {job.title}")
        reported = extractor.reported(clips, found, progress)
        for clip, (frames, vectors) in zip(clips, reported, strict=True):
            writer.add(clip.sha256, {n: _stored(x, dtype, clip, n) for n, x in frames.items()})
            if whole and clip.sha256 not in cached:
                yield clip.sha256, vectors

    cached.add(written())


def _check_disk(
    extractor: "Extractor", clips: list[Clip], writer: FrameWriter, dtype: np.dtype
) -> int:
    """Return the bytes that the frames will take, if the disk has room for them."""
    from atlas.encoders.extraction import Source, extract

    encoder, size = extractor.encoder, 0
    silence = Source("silence", 1, lambda rate: np.zeros(rate, np.float32))
    widths = list(map(len, next(extract(encoder, [silence]))))
    for clip in clips:
        frames = encoder.frame_count(round(clip.seconds * encoder.sample_rate))
        size += frames * sum(widths[n] for n in writer.lacking(clip.sha256)) * dtype.itemsize
    if (free := shutil.disk_usage(writer.path).free) < size * HEADROOM:
        raise InputError(
            f"The frames need {size * HEADROOM / 1e9:.3g} GB in {writer.path}, and its disk has "
            f"{free / 1e9:.3g} GB free. Make room, use another results folder, list fewer "
            "'layers', or give fewer clips a transcript."
        )
    return size


def _stored(frames: np.ndarray, dtype: np.dtype, clip: Clip, layer: int) -> np.ndarray:
    if np.abs(frames).max() > np.finfo(dtype).max:
        raise RunError(
            f"The frames of {clip.path} at layer {layer} are too large for {dtype}. Use "
            "--precision float32."
        )
    return frames.astype(dtype)

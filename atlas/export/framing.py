"""`embed --frames`: every frame of recordings of any length, with its time and its clip."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import NDArray

from atlas.analyses.readout import Readout
from atlas.audio import LONGEST_RECORDING, AudioFacts, Stream, UnreadableClip, Wave, inspect_audio
from atlas.checks.sliding import too_long_to_answer
from atlas.corpora.clips import Clip
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.reading import in_reading_order
from atlas.corpora.streams import streamers
from atlas.encoders.statistics import merged, reading_of
from atlas.encoders.timeline import stream_frames, stream_vectors
from atlas.errors import InputError, RunError
from atlas.events import span_name
from atlas.export.running import Bar, Running, Watch
from atlas.export.vectors import Vectors
from atlas.stores.progress import Arrays, Progress

FRAME_ARRAYS = ("frames", "frame_time", "frame_clip", "first_frame")
CHUNK_BYTES = 1 << 25
HELD_SECONDS = 600  # of the longest clip that is loaded whole for its vector


class Framing:
    """Frames wait in the command's progress, in the order of reading, until all are there."""

    def __init__(self, run: Running, listing: Listing) -> None:
        self.run, self.listing, self.encoder = run, listing, run.model.encoder
        timed = run.model.checkpoint.encoder_class().defines("frame_count")
        if not timed or self.encoder.frames_refusal():
            raise InputError(
                f"{run.export.encoder} has no frames in time order. Leave out --frames, or use an "
                "encoder of another family."
            )
        self.watches = {path: Watch(path) for path in {entry.path for entry in listing.entries}}
        self.seconds: dict[str, float] = {}  # without the crop, by the hash of a clip
        self.counts: dict[str, int] = {}  # of frames, by the same

    def open_clips(self) -> tuple[list[tuple[Entry, AudioFacts]], list[tuple[str, str]]]:
        """Check all of each clip, however long. Its `seconds` are those that make its vector."""
        entries, found = in_reading_order(self.listing.entries), dict[Entry, AudioFacts | str]()
        crop = self.listing.max_seconds or LONGEST_RECORDING
        for done, (entry, opener) in enumerate(zip(entries, streamers(entries), strict=True)):
            self.run.reporter.progress("Checking the clips", done, len(entries))
            try:
                facts = inspect_audio(opener(), LONGEST_RECORDING)
                self.seconds[facts.sha256] = facts.seconds
                found[entry] = replace(facts, seconds=min(facts.seconds, crop))
            except UnreadableClip as error:
                found[entry] = error.reason
        self.run.reporter.progress("Checking the clips", len(entries), len(entries))
        pairs = [(entry, found[entry]) for entry in self.listing.entries]
        faults = ((e, self.listing.origin(e.path), f) for e, f in pairs if isinstance(f, str))
        skipped = [(span_name(path, e.start, e.end), fault) for e, path, fault in faults]
        return [(e, f) for e, f in pairs if not isinstance(f, str)], skipped

    def extract(self, clips: Sequence[Clip], work: Progress, vectors: Vectors) -> None:
        """Keep all frames, and the vectors of clips that are one window or too long to hold."""
        model, crop = self.run.model, self.listing.max_seconds
        distinct = in_reading_order([*{clip.sha256: clip for clip in clips}.values()])
        long = [] if crop else [c for c in vectors.lacking(clips) if c.seconds > HELD_SECONDS]
        if model.head and model.task.reads_frames and not crop:
            names = [clip.clip_id for clip in clips if clip.seconds > HELD_SECONDS]
            self.run.warn(too_long_to_answer(names, HELD_SECONDS))

        def stretches(clip: Clip, blocks: Iterator[Wave], done: int) -> Iterator[Arrays]:
            for one in stream_frames(self.encoder, clip.path, blocks, [model.layer], skip=done):
                frames = one.layers[model.layer]
                if one.vectors and clip.seconds == self.seconds[clip.sha256] and not model.readout:
                    vector = one.vectors[-1]
                    vectors.keep(clip, vector, frames if model.task.reads_frames else vector)
                yield one.times, frames

        for clip, blocks in self._streams("Embedding frames", distinct):
            series = work.series(partial(stretches, clip, blocks), clip.sha256, "frames")
            self.counts[clip.sha256] = sum(len(times) for times, _ in series)
        readout = model.readout or Readout((model.layer,))
        for clip, blocks in self._streams("Embedding long clips", long):
            windows = partial(stream_vectors, self.encoder, clip.path, blocks, readout)
            found = merged(
                (samples.item(), dict(zip(readout.parts, parts, strict=True)))
                for samples, *parts in work.series(windows, clip.sha256, "windows")
            )
            reading = None if model.task.reads_frames else reading_of(readout, found)
            vectors.keep(clip, found[model.layer, "mean"], reading)

    def write(self, group: zarr.Group, clips: Sequence[Clip], work: Progress) -> dict[str, str]:
        """Add FRAME_ARRAYS to a store, in the order of its clips. Return their hashes."""
        first = np.cumsum([0, *(self.counts[clip.sha256] for clip in clips)])
        total = int(first[-1])
        forms = [((total, self.run.export.width), "<f4"), ((total,), "<f8"), ((total,), "<i4")]
        forms += [(first.shape, "<i8")]
        writers = [_Writer(group, n, *form) for n, form in zip(FRAME_ARRAYS, forms, strict=True)]
        frames, times, rows, firsts = writers
        firsts.add(first)
        for row, clip in enumerate(clips):
            for centres, values in work.kept(clip.sha256, "frames"):
                frames.add(values)
                times.add(clip.start + centres)
                rows.add(np.full(len(centres), row))
                self.run.reporter.progress("Storing frames", frames.count, total)
            if frames.count != first[row + 1]:
                raise RunError(f"The work on {clip.clip_id} was damaged on disk. Run this again.")
        return {name: w.digest.hexdigest() for name, w in zip(FRAME_ARRAYS, writers, strict=True)}

    def _streams(self, task: str, clips: Sequence[Clip]) -> Iterator[tuple[Clip, Iterator[Wave]]]:
        if not clips:
            return
        rate, lengths = self.encoder.sample_rate, [self.seconds[clip.sha256] for clip in clips]
        bar = Bar(self.run.reporter, task, sum(lengths))
        for clip, opener, seconds in zip(clips, streamers(clips), lengths, strict=True):
            blocks = self.watches[Path(clip.path)].over(Stream(opener(), rate))
            yield clip, bar.follow(blocks, rate, seconds)
            bar.passed(seconds)
        bar.finish()


class _Writer:
    """Fills an array from its first row to its last, and writes each chunk once."""

    def __init__(self, group: zarr.Group, name: str, shape: tuple[int, ...], dtype: str) -> None:
        most = CHUNK_BYTES // (np.dtype(dtype).itemsize * int(np.prod(shape[1:])))
        # Chunks of one size, so that the last is not mostly padding.
        rows = -(-shape[0] // -(-shape[0] // most))
        self.held, self.count = np.empty((rows, *shape[1:]), dtype), 0
        self.digest = hashlib.sha256()
        self.array = group.create_array(
            name,
            shape=shape,
            chunks=self.held.shape,
            dtype=dtype,
            compressors=None if len(shape) > 1 else "auto",  # frames hardly compress
            fill_value=np.nan if "f" in dtype else -1,
        )

    def add(self, values: NDArray) -> None:
        while len(values):
            before = self.count % len(self.held)
            part, values = np.split(values, [len(self.held) - before])
            self.held[before : (filled := before + len(part))] = part
            self.count += len(part)
            if filled == len(self.held) or self.count == self.array.shape[0]:
                self.array[self.count - filled : self.count] = self.held[:filled]
                self.digest.update(self.held[:filled].data)

"""The vector of each clip that `embed` reads, and its head's cells, kept as they come."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from atlas.corpora.clips import Clip
from atlas.corpora.reading import in_reading_order, loaders
from atlas.encoders.extraction import Source
from atlas.errors import RunError
from atlas.export.running import Running
from atlas.stores.progress import Progress, packed


@dataclass(frozen=True)
class Vectors:
    run: Running
    work: Progress

    def lacking(self, clips: Sequence[Clip]) -> list[Clip]:
        """Return one clip for each audio that has no vector yet, in the order to read them."""
        distinct = {clip.sha256: clip for clip in clips}.values()
        return in_reading_order([clip for clip in distinct if not self.work.get(clip.sha256)])

    def extract(self, clips: Sequence[Clip]) -> None:
        if not (lacking := self.lacking(clips)):
            return
        crop, reporter = self.run.export.settings.max_seconds, self.run.reporter
        pairs = zip(lacking, loaders(lacking, crop), strict=True)
        found = self.run.model.run(Source(c.path, c.seconds, load) for c, load in pairs)
        reporter.progress("Embedding", before := len(clips) - len(lacking), len(clips))
        for done, (clip, (vector, reading)) in enumerate(zip(lacking, found, strict=True), 1):
            self.keep(clip, vector, reading)
            reporter.progress("Embedding", before + done, len(clips))

    def keep(self, clip: Clip, vector: NDArray, reading: NDArray | None) -> None:
        """reading: what the head reads of the clip, or None to leave its cells empty."""
        cells: Sequence[str] = ()
        if head := self.run.model.head:
            cells = [""] * len(head.header) if reading is None else head.cells(reading)
        self.work.put([vector, packed(json.dumps(cells))], clip.sha256)

    def of(self, clip: Clip) -> tuple[NDArray[np.float32], list[str]]:
        if not (kept := self.work.get(clip.sha256)):
            raise RunError(f"The work on {clip.clip_id} was damaged on disk. Run this again.")
        return kept[0], json.loads(kept[1].tobytes())

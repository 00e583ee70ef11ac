"""What `embed` and `detect` share: opening an export, and following their way through the audio."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from atlas.analyses.novelty import Novelty
from atlas.audio import UnreadableClip, Wave
from atlas.checks import gravest_first
from atlas.corpora.listing import Listing
from atlas.corpora.reading import beginning, in_reading_order
from atlas.export.encoder import open_export
from atlas.export.heads import load_novelty
from atlas.export.manifest import Manifest
from atlas.files import Json, StrPath, absolute, file_states
from atlas.predictor import Predictor
from atlas.report.progress import Reporter
from atlas.stores.progress import Progress


@dataclass(frozen=True)
class Running:
    export: Manifest
    model: Predictor
    reporter: Reporter
    novelty: Novelty | None = None

    @classmethod
    def open(
        cls,
        folder: StrPath,
        adapter: str | None,
        precision: str | None,
        device: str,
        reporter: Reporter,
        trusted: bool = False,
    ) -> "Running":
        place = Path(absolute(folder))
        export, model, warnings = open_export(place, adapter, precision, device, trusted)
        (running := cls(export, model, reporter, load_novelty(place, export))).warn(warnings)
        return running

    def ready(self, listing: Listing, work: Progress) -> Listing:
        """Give each clip a file, and compare the encoder with plain transformers on a few."""
        unpacking = partial(self.reporter.progress, "Unpacking the audio")
        listing = listing.unpacked(work.scratch, unpacking)
        clips = in_reading_order(listing.entries)
        self.warn(self.model.check(partial(beginning, clip) for clip in clips))
        return listing

    @property
    def provenance(self) -> Json:
        found = self.model.agreement
        return self._made | ({"agreement": found.model_dump()} if found else {})

    @property
    def identity(self) -> Json:
        """Return all that decides the values, but the audio."""
        found = self.model.agreement
        return self._made | {"device": self.model.device.type} | (found.identity if found else {})

    @property
    def _made(self) -> Json:
        made = self.export.model_dump(include={"checkpoint", "readout"})
        return made | {"settings": self.model.settings.as_dict(), "export": self.export.sha256}

    def warn(self, warnings: Iterable[str]) -> None:
        for text in gravest_first(warnings):
            self.reporter.note(f"Warning: {text}")


class Bar:
    """Progress through clips, by their seconds. Those may be estimates."""

    def __init__(self, reporter: Reporter, task: str, total: float) -> None:
        self.reporter, self.task, self.total, self.done = reporter, task, total, 0.0
        self.show(0)

    def follow(self, blocks: Iterable[Wave], rate: int, seconds: float) -> Iterator[Wave]:
        """Pass a clip's blocks on."""
        read = 0
        for block in blocks:
            read += len(block)
            self.show(min(read / rate, seconds))
            yield block

    def passed(self, seconds: float) -> None:
        self.done += seconds
        self.show(0)

    def show(self, more: float) -> None:
        self.reporter.progress(self.task, min(self.done + more, 0.999 * self.total), self.total)

    def finish(self) -> None:
        self.reporter.progress(self.task, self.total, self.total)


class Watch:
    """Keeps what is made of a file that has changed from being stored under its earlier hash."""

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, file_states([path])

    def over(self, blocks: Iterable[Wave]) -> Iterator[Wave]:
        for block in blocks:
            self.check()
            yield block
        self.check()

    def check(self) -> None:
        if file_states([self.path]) != self.state:
            raise UnreadableClip(self.path, "changed while it was read")

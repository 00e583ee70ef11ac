"""One encoder's way into the cache. The weights are loaded only if they are needed."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Protocol, TypeVar

from atlas.audio import Wave
from atlas.checks.encoders import agreement_warnings
from atlas.checks.sound import sound_above_the_band
from atlas.corpora.clips import Clip
from atlas.corpora.reading import in_reading_order, loaders
from atlas.encoders.agreement import Agreement
from atlas.encoders.base import Encoder
from atlas.encoders.checked import Loader
from atlas.encoders.checkpoints import PREPROCESSORS, Checkpoint
from atlas.encoders.extraction import Result, Source, extract, work_seconds
from atlas.encoders.hardware import pick_device, pick_dtype
from atlas.encoders.options import Options
from atlas.encoders.statistics import extract_statistics
from atlas.errors import InputError, RunError
from atlas.events import span_name
from atlas.files import Json
from atlas.results import Warned
from atlas.stages import EXTRACTION
from atlas.stages.shared.calling import Progress
from atlas.stages.shared.extraction import Extraction
from atlas.stages.shared.sharding import Receipt
from atlas.stages.shared.verdicts import known_verdict, verdict, windowing
from atlas.stores.cache import ClipCache
from atlas.tasks import TASKS

Edit = Callable[[Clip, Wave, int], Wave]  # of a clip's samples, at a sample rate


class Partial(Protocol):
    @property
    def whole(self) -> bool: ...


Store = TypeVar("Store", bound=Partial)


class Extractor:
    def __init__(self, how: Extraction) -> None:
        self.weights, self.job, listed = how.checkpoint, how.job, how.corpus.settings
        self.device, self.max_seconds = pick_device(self.job.device), listed.max_seconds
        self.corpus, self.clips, self.precision = how.corpus, how.clips, how.precision
        self.options = self.weights.applied(Options.from_param(how.options))
        dtype = pick_dtype(how.precision, self.device)
        self._loader = Loader(self.weights, self.device, dtype, self.options)
        self._assumed = False  # whether `agreement` rests on no comparison, though it could
        task, encoder_class = TASKS[how.corpus.task], self.weights.encoder_class()
        if task.reads_frames and not encoder_class.defines("frame_count"):
            raise InputError(
                f"The adapter {self.weights.adapter or self.weights.family} cannot be used to "
                f"{task.name}: it does not define frame_count, which says that its frames are in "
                "time order. See docs/adapters.md, or use another encoder."
            )
        self.readout, self._spoiled = encoder_class.readout, how.spoiled

    @cached_property
    def agreement(self) -> Agreement:
        """Return how the encoder runs. It is checked, unless `stores` found all the work done."""
        return verdict(self._loader, self.clips, self.job)

    @cached_property
    def encoder(self) -> Encoder:
        if self._assumed:
            assumed, self.agreement = self.agreement, verdict(self._loader, self.clips, self.job)
            if self.agreement.way != assumed.way:
                raise RunError("The encoder's usual path has been refused. Run this again.")
        encoder = self._loader.load(self.agreement.way)
        if (task := TASKS[self.corpus.task]).reads_frames and (why := encoder.frames_refusal()):
            raise InputError(
                f"{self.weights.source} cannot be used to {task.name}. {why} Use another encoder."
            )
        return encoder

    @property
    def settings(self) -> Json:
        return self._settings(self.agreement)

    @property
    def identity(self) -> Json:
        """With the audio, this decides a vector."""
        return self._identity(self.agreement)

    @property
    def provenance(self) -> Json:
        seed = self.corpus.settings.seed
        return {
            "checkpoint": self.weights.as_json(),
            "readout": self.readout,
            "settings": {"precision": self.precision, **self.settings, "seed": seed},
            "agreement": self.agreement.model_dump(),
        }

    def _settings(self, agreement: Agreement) -> Json:
        return _settings(agreement, self.options, self.max_seconds)

    def _identity(self, agreement: Agreement) -> Json:
        return identity_of(
            self.weights, self.device.type, agreement, self.options, self.max_seconds
        )

    def warnings(self) -> Json:
        """Return a store's attributes on a fall-back, and on sound that the encoder cannot hear."""
        high, count = self.corpus.high_clips, self.corpus.clips.used
        found = sound_above_the_band(high, count, self._sample_rate()) if high else []
        found += agreement_warnings(self.agreement)
        return Warned(**Warned.of(found)).as_dict() if found else {}

    def _sample_rate(self) -> int:
        if not self.weights.adapter and "encoder" not in vars(self):  # spare the loading
            for file in self.weights.files():
                stated = json.loads(file.read_bytes()) if file.name == PREPROCESSORS[0] else {}
                if "sampling_rate" in stated:
                    return int(stated["sampling_rate"])
        return windowing(self._loader, self.job, lambda: self.encoder).sample_rate

    def stores(self, find: Callable[[Json], list[Store]]) -> list[Store]:
        """Return what `find` gives for the identity. If they lack nothing, nothing is checked."""
        if "agreement" in vars(self) or known_verdict(self._loader, self.job):
            return find(self.identity)
        usual = self._loader.unchecked()
        found = find(self._identity(usual))
        if all(store.whole for store in found):
            self.agreement, self._assumed = usual, True
        return found if self.agreement.way == usual.way else find(self.identity)

    def caches(self, keys: Sequence[Sequence[str]], kinds: Sequence[Json]) -> list[ClipCache]:
        """Both are for each cache: its clips, and whatever else decides its vectors."""
        root, pairs = Path(self.job.cache), list(zip(kinds, keys, strict=True))

        def find(identity: Json) -> list[ClipCache]:
            spoiled = self._spoiled(identity)
            return [ClipCache(root, identity | kind, own, spoiled) for kind, own in pairs]

        return self.stores(find)

    def cache(self, keys: Sequence[str], **also: object) -> ClipCache:
        return self.caches([keys], [also])[0]

    def sources(self, clips: Sequence[Clip], edit: Edit | None = None) -> Iterator[Source]:
        """clips: in reading order."""

        def edited(clip: Clip, load: Callable[[int], Wave], rate: int) -> Wave:
            return edit(clip, load(rate), rate) if edit else load(rate)

        for clip, load in zip(clips, loaders(clips, self.max_seconds), strict=True):
            name = span_name(clip.path, clip.start, clip.end)
            yield Source(name, clip.seconds, partial(edited, clip, load))

    def reported(
        self, clips: Sequence[Clip], vectors: Iterator[Result], progress: Progress
    ) -> Iterator[Result]:
        work = list(accumulate(work_seconds(self.encoder, clip.seconds) for clip in clips))
        progress(0, work[-1])
        for done, layers in zip(work, vectors, strict=True):
            yield layers
            progress(done, work[-1])

    def fill(
        self, cached: ClipCache, clips: Sequence[Clip], progress: Progress, edit: Edit | None = None
    ) -> None:
        if missing := _uncached(cached, clips):
            sources = self.sources(missing, edit)
            vectors = extract(self.encoder, sources, batch_seconds=self.job.batch_seconds)
            keys = [clip.sha256 for clip in missing]
            cached.add(zip(keys, self.reported(missing, vectors, progress), strict=True))

    def clean(self, clips: Sequence[Clip]) -> ClipCache:
        """Return a cache that holds the clips as they are."""
        cached, job = self.cache([clip.sha256 for clip in clips]), self.job
        if served := sum(clip.sha256 in cached for clip in clips):
            job.reporter.remark(f"{job.title}: {served} of {len(clips)} clips are in the cache.")
        if missing := _uncached(cached, clips):
            if self.weights.adapter:
                job.reporter.note(f"{job.title}: {self.agreement.summary}")
            heard = sum(clip.seconds for clip in missing)
            work = sum(work_seconds(self.encoder, clip.seconds) for clip in missing)
            if advice := self.encoder.padding_advice(1 - heard / work):
                job.reporter.note(f"{job.title}: {advice}")
        progress = job.progress(f"Extracting {job.title}")
        if missing and job.tune and not TASKS[self.corpus.task].reads_frames:
            self._fill_statistics(missing, progress, mean=cached, std=self._deviations(missing))
        else:
            self.fill(cached, clips, progress)
        return cached

    def deviations(self, clips: Sequence[Clip]) -> None:
        """Cache the standard deviations that `clean` has not."""
        if missing := _uncached(cached := self._deviations(clips), clips):
            progress = self.job.progress(f"Extracting standard deviations for {self.job.title}")
            self._fill_statistics(missing, progress, std=cached)

    def _deviations(self, clips: Sequence[Clip]) -> ClipCache:
        return self.cache([clip.sha256 for clip in clips], statistic="std")

    def _fill_statistics(
        self, clips: Sequence[Clip], progress: Progress, **caches: ClipCache
    ) -> None:
        """caches: by their statistic. One pass fills them all."""
        found = extract_statistics(self.encoder, self.sources(clips), None, self.job.batch_seconds)
        with ExitStack() as stack:
            puts = {name: stack.enter_context(cached.adding()) for name, cached in caches.items()}
            for clip, own in zip(clips, self.reported(clips, found, progress), strict=True):
                for name, put in puts.items():
                    put(clip.sha256, [x for (_, statistic), x in own.items() if statistic == name])

    def receipt(self, clips: Sequence[Clip], **also: object) -> Receipt:
        """clips: of the share. also: more attributes for the store."""
        return Receipt(identity=self.identity, provenance=self.provenance | also, empty=not clips)


def identity_of(
    weights: Checkpoint,
    device: str,
    agreement: Agreement,
    options: Options,
    max_seconds: float | None,
) -> Json:
    """Return all that decides a vector but the audio. device: its type."""
    own = {"weights": weights.identity, "method": EXTRACTION, "device": device}
    return own | _settings(agreement, options, max_seconds) | agreement.identity


def _settings(agreement: Agreement, options: Options, max_seconds: float | None) -> Json:
    return {"dtype": agreement.dtype, **options.stored(), "max_seconds": max_seconds}


def _uncached(cached: ClipCache, clips: Sequence[Clip]) -> list[Clip]:
    return in_reading_order([*{c.sha256: c for c in clips if c.sha256 not in cached}.values()])

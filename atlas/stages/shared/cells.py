"""A clip list, and a store beside it, as the arrays that analyses take."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.protocols import Design, Labels, Scorer, design, numbered
from atlas.analyses.readout import Statistic
from atlas.checks.lengths import usual_lengths
from atlas.corpora.clips import Clip, read_clips
from atlas.encoders.agreement import Agreement
from atlas.errors import InputError, RunError
from atlas.files import StrPath, fingerprint
from atlas.record import Record
from atlas.results import Made, ProbeSettings, Warned
from atlas.stages.clips import CorpusResult
from atlas.tasks import TASKS

if TYPE_CHECKING:
    from atlas.stores.activations import Store

DEVIATIONS = "std.zarr"  # beside a store of means, if the run was tuned
KEPT = ("fold", "seconds", "level_db", "sample_rate", "codec")  # columns, as arrays


class Dataset:
    """Rows are ordered by their content, so that the order of a table changes no fold or draw."""

    def __init__(self, clips: StrPath, *, record: Record | None = None) -> None:
        """record: stands in for the corpus.json beside `clips`."""
        rows = read_clips(clips)
        listed = record or CorpusResult.read(Path(clips).with_name("corpus.json"))
        _check_whole(clips, len(rows), listed.clips.used)
        self.task = TASKS[listed.task]
        self.metric = self.task.metric(listed.metric)
        self._listed, self._ids = Path(clips).absolute(), _fingerprint(rows)
        order = sorted(
            range(len(rows)), key=lambda n: (rows[n].unit, rows[n].sha256, rows[n].label)
        )
        self.order, rows = np.array(order), [rows[row] for row in order]
        self.labels = self.task.labels(rows)
        _, self.targets = numbered([clip.target for clip in rows])
        self.train = self.labels.splits == "train"
        self.columns = {name: np.array([getattr(clip, name) for clip in rows]) for name in KEPT}
        self._known = np.array([bool(self.task.target_of(clip)) for clip in rows])

    @cached_property
    def clips(self) -> list[Clip]:
        """The list is read again for a stage that asks, since it can be as large as a layer."""
        rows = read_clips(self._listed)
        if _fingerprint(rows) != self._ids:
            raise RunError(f"{self._listed} changed while it was in use. Run this again.")
        return [rows[row] for row in self.order]

    @cached_property
    def clip_ids(self) -> list[str]:
        """In the file's own order."""
        return [self.clips[row].clip_id for row in self.order.argsort()]

    def fitted_seconds(self) -> list[float] | None:
        """Return the usual lengths of the clips that a head is fitted on."""
        known = self.columns["seconds"][self.train & self._known].tolist()
        return usual_lengths(known) if known and not self.task.any_length else None

    def design(self, protocol: str) -> Design:
        return design(self.labels, protocol, self.columns["fold"].tolist())

    def scorer(self, how: ProbeSettings) -> Scorer:
        """Return what scored the probes that have these settings."""
        return Scorer(self.design(how.protocol), self.metric.measure, how.resamples, how.seed)


def _fingerprint(clips: list[Clip]) -> str:
    return fingerprint([clip.clip_id for clip in clips])


def _check_whole(clips: StrPath, rows: int, expected: int) -> None:
    with open(clips, "rb") as file:
        file.seek(-1, os.SEEK_END)
        ended = file.read() == b"\n"
    if rows != expected or not ended:
        cause = f"it lists {rows} clips, and its corpus has {expected}"
        raise InputError(
            f"{clips} is damaged ({cause if rows != expected else 'its last row is cut short'}). "
            "Delete it, and run the command that made it again."
        )


class Cell(Dataset):
    """One encoder on one dataset."""

    def __init__(self, store: StrPath, clips: StrPath, *, record: Record | None = None) -> None:
        from atlas.stores.activations import open_store

        self.store, self.path = open_store(store), Path(store).absolute()
        super().__init__(clips, record=record)
        if fingerprint(self.store.clip_ids) != self._ids:
            raise InputError(
                f"{store} does not hold the clips of {clips}. Delete it and run again."
            )
        self.extracted = Made.parse(self.store.attrs, store)
        self.caveats = Warned.parse({"warnings": [], **self.store.attrs}, store).caveats

    @property
    def agreement(self) -> Agreement | None:
        """Version 0.1.0 made no comparison."""
        stored = self.store.attrs.get("agreement")
        return Agreement.model_validate(stored) if stored else None

    def check_against(self, later: Agreement | None) -> None:
        """Refuse a store that was never checked, and whose way has since been found to disagree."""
        own = self.agreement
        way = own.way if own else ("fast", self.extracted.settings.dtype)
        if later and way in later.refused and not (own and own.trials):
            raise RunError(
                f"{self.path} was made with no check. {later.summary} Delete that store, and run "
                "this again."
            )

    def layer(self, layer: int) -> NDArray[np.float32]:
        return self.store.layer(layer, self.order)

    def statistic(self, layer: int, statistic: Statistic) -> NDArray[np.float32]:
        return (self.store if statistic == "mean" else self._deviations).layer(layer, self.order)

    @cached_property
    def _deviations(self) -> "Store":
        from atlas.stores.activations import open_store

        if not (path := self.path.with_name(DEVIATIONS)).exists():
            raise InputError(f"{path} is missing. Run the command that made it again.")
        store = open_store(path)
        ours, theirs = (
            (made.checkpoint.identity, made.settings.dtype, made.settings.max_seconds)
            for made in (self.extracted, Made.parse(store.attrs, path))
        )
        if store.clip_ids != self.store.clip_ids or ours != theirs:
            raise InputError(f"{path} does not match {self.path}. Delete both, and run again.")
        return store

    def train_layers(self, labels: Labels | None = None) -> Iterator[NDArray[np.float32]]:
        train = (labels or self.labels).splits == "train"
        return (self.store.layer(layer, self.order[train]) for layer in self.store.layers)

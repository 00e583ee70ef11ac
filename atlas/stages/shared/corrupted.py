"""The stores of corrupted audio, and measuring what they differ by."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from atlas.analyses.corruptions import UNITS, Corruption
from atlas.analyses.robustness import by_chance
from atlas.files import StrPath
from atlas.results import Model, NotApplicable
from atlas.stages.corrupt import INDEX, CorruptedIndex
from atlas.stages.shared.probed import ProbedCell
from atlas.stores.activations import open_store


class CorruptionRow(Model):
    corruption: str
    strength: float
    unit: str
    clips: int
    test_clips: int | None = None  # of which `clips` may be a sample

    @property
    def name(self) -> str:
        return f"{self.corruption} {self.strength:g} {self.unit}".replace("_", " ").strip()


class CorruptedCell:
    """`test`, `scored` and `judge` are as the clean cell's, for the clips that were corrupted."""

    def __init__(self, corrupted: StrPath, cell: ProbedCell) -> None:
        index = CorruptedIndex.read(Path(corrupted, INDEX))
        if not index.corruptions:
            raise NotApplicable("The config lists no corruptions.")
        cell.check_against(index.agreement)
        self.clean = cell
        self.stores = [open_store(Path(corrupted, f"{one.name}.zarr")) for one in index.corruptions]
        ids = [clip.clip_id for clip in cell.clips]
        self.places = [pd.Index(store.clip_ids).get_indexer(ids) for store in self.stores]
        kept, self._sample = np.isin(ids, index.test), np.isin(ids, index.sample)
        design = cell.judge.design
        self.test, self._all = np.flatnonzero(kept), int(np.sum(design.main.splits == "test"))
        main = replace(design.main, splits=np.where(kept, "test", ""))
        self.judge = replace(cell.judge, design=replace(design, main=main, rounds={"": main}))
        self.scored = main.labelled("test")
        self.rows = list(map(self._row, index.corruptions))

    def _row(self, one: Corruption) -> CorruptionRow:
        return CorruptionRow(
            corruption=one.kind,
            strength=one.strength,
            unit=UNITS[one.kind],
            clips=len(self.test),
            test_clips=self._all,
        )

    def versions(self, layer: int, rows: NDArray) -> Iterator[NDArray[np.float32]]:
        """Yield some rows of `test` under each corruption in turn."""
        pairs = zip(self.stores, self.places, strict=True)
        return (store.layer(layer)[places[rows]] for store, places in pairs)

    def sample_mean(
        self, layer: int, x: NDArray, measure: Callable[[NDArray, NDArray], float]
    ) -> float:
        """Return the mean over the corruptions, on the clips outside test. x: the clean layer."""
        found = []
        for store, places in zip(self.stores, self.places, strict=True):
            rows = np.flatnonzero(self._sample & (places >= 0))
            found.append(measure(x[rows], store.layer(layer)[places[rows]]))
        return float(np.mean(found))

    def paired(
        self, measure: Callable[[Any, Any], float], clean: Any, moved: Any
    ) -> tuple[float, float | None]:
        """Return the measure, and what it would be if nothing were left of each clip."""
        count, seed = clean.shape[0], self.clean.seed
        chance = by_chance(lambda rows: measure(clean, moved[rows]), count, seed)
        return float(measure(clean, moved)), chance

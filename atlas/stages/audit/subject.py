"""A cell as the audit sees it: one split, and the probes that scored it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.margins import Readout
from atlas.files import Json, StrPath, read_json
from atlas.stages.arrays import Cell
from atlas.stages.depth import NotApplicable, made_from


class Subject(Cell):
    """Under protocol 'folds' this is the dataset's own split, which chose the layer to read."""

    def __init__(self, store: StrPath, clips: StrPath, probes: StrPath) -> None:
        super().__init__(store, clips)
        self.probed = read_json(probes)
        scorer = self.scorer(self.probed)
        main, protocol = scorer.design.main, scorer.design.protocol
        self.protocol = "holdout" if protocol == "folds" else protocol
        self.judge = replace(scorer, design=replace(scorer.design, rounds={"": main}))
        self.classes = main.classes
        self.fitted, self.tested = main.labelled("train"), main.labelled("test")
        self.seed: int = self.probed["settings"]["seed"]

    def need_scores(self) -> None:
        if not len(self.fitted):
            raise NotApplicable("The dataset has no class labels.")
        if not len(self.tested):
            raise NotApplicable("No test clip has a label.")

    def probe(self, vectors: NDArray) -> Readout:
        """vectors: one whole layer."""
        c = self.probed["settings"]["c"]
        return Readout.fit(vectors[self.fitted], self.classes[self.fitted], c)

    def sample(self, rows: NDArray, count: int) -> NDArray[np.intp]:
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:count])

    def made(self, **settings: object) -> Json:
        return {"protocol": self.protocol, **made_from(self.probed, **settings)}

"""A sparse autoencoder of the selected layer's frames: when each feature fires, and on what."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from threadpoolctl import threadpool_limits

from atlas.analyses.coder import BLOCK, SparseCoder, untrained_coder
from atlas.analyses.firing import pulls
from atlas.analyses.fits import pca_reconstruction, r_squared_by_side
from atlas.files import Json, StrPath
from atlas.report.charts import Chart, Plot, Series, series
from atlas.report.study import CellResults
from atlas.results import LAYER, Columns, LayerAnalysis, NotApplicable
from atlas.spreadsheets import write_table
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.extraction import Extraction
from atlas.stages.shared.moments import (
    ClassFeature,
    ClassFeatures,
    ClassRow,
    EventRow,
    FeatureRow,
    FrameSaeRow,
    ShownFeature,
)
from atlas.stages.shared.portraits import Portraits
from atlas.stages.shared.resting import class_features
from atlas.stages.shared.samples import Sample, find_classes
from atlas.stages.shared.training import Training, coder_arrays
from atlas.stores.saes import save_sae

MOMENT_COLUMNS = ["class", "rank", "feature", "clip_id", "start", "end", "activation"]
FEATURE_COLUMNS = [field.alias or name for name, field in FeatureRow.model_fields.items()]
FEATURE_COLUMNS += MOMENT_COLUMNS[3:]
MOST_CLASSES, MOST_SHOWN = 100, 100  # in the result
SCORED_FRAMES = 40_000  # of train, on which R² is measured and PCA is fitted
RESEEDED = 2  # times fewer steps, for the dictionary of another seed
NO_FRAMES = "It needs frames in time order, and this encoder's layers have none."


class FrameFeaturesResult(LayerAnalysis):
    """Its size does not grow with the corpus. The CSV files beside it have what it leaves out."""

    sae: FrameSaeRow
    hop_seconds: float  # between frames
    bands_hz: list[float]  # the middle of each row of a spectrogram, from the lowest
    # The classes' first features, then their second, and so on. Then the strongest of the rest.
    features: list[ShownFeature]
    counted: Literal["clips", "frames"]  # what a class's shares are of: frames, if it has events
    classes: list[ClassFeatures]  # none without classes, and only some of very many

    SECTION = "Frame features"
    TABLES = (
        Columns("frame_sae", FrameSaeRow, f"{LAYER} *"),
        Columns("frame_classes", ClassRow, f"{LAYER} class rank feature description *"),
        Columns("frame_events", EventRow, f"{LAYER} class *"),
    )

    def shown(self, feature: int) -> ShownFeature | None:
        """With many classes, not every feature that a class ranks is shown."""
        return next((one for one in self.features if one.feature == feature), None)

    @property
    def odd_sounds(self) -> list[tuple[ClassFeatures, ClassFeature]]:
        """Return the classes that seem to rest on a shortcut, the oddest first."""
        ordered = sorted(self.classes, key=lambda one: -one.oddness)
        return [(one, odd) for one in ordered if (odd := one.odd_sound)]

    @property
    def frame_sae(self) -> list[FrameSaeRow]:
        return [self.sae]

    @property
    def frame_classes(self) -> list[ClassRow]:
        rows = []
        for one in self.classes:
            about: Json = {"label": one.label, "counted": self.counted}
            for name, control in (("untrained", one.untrained), ("neuron", one.neuron)):
                about[f"held_out_phi_{name}"] = control.held_out_phi if control else None
            rows += [ClassRow.model_validate(vars(feature) | about) for feature in one.features]
        return rows

    @property
    def frame_events(self) -> list[EventRow]:
        rows = (vars(one.match) | {"label": one.label} for one in self.classes if one.match)
        return list(map(EventRow.model_validate, rows))

    def charts(self, cell: CellResults) -> Iterator[Chart]:
        sae = self.sae
        yield Plot(
            "rows",
            "Frame SAE quality",
            f"The share of the variance of layer {self.layer}'s frames that {sae.k} features "
            "rebuild. Judge it on held-out clips, against PCA with as many components.",
            "frames",
            "R²",
            [
                series("SAE", 0, [("held out", sae.r2_held_out), ("train", sae.r2_train)]),
                series(
                    "PCA", 0, [("held out", sae.pca_r2_held_out), ("train", sae.pca_r2_train)], True
                ),
            ],
        )
        firsts = [row for row in self.frame_classes if row.rank == 1]
        yield Plot(
            "rows",
            "Each class's first frame feature",
            f"How well one feature's firing marks the {self.counted} of a class: 1 is perfect, and "
            "0 is chance. Train chose it, and the two controls in the same way. A feature that is "
            "near 1 on train and falls far when held out may be a shortcut.",
            "class",
            "correlation of firing with the class (phi)",
            [
                *_by_class(firsts, "held_out_phi", ", held out"),
                series("feature, train", 3, [(row.label, row.phi) for row in firsts]),
            ],
        )
        yield Plot(
            "rows",
            "Single features as marks of events",
            "1 means that a class's first feature fires in each of its held-out events, and "
            "nowhere else. It need not last the whole event, so this is kinder than event F1.",
            "class",
            "F1 of its marks",
            _by_class(self.frame_events, "mark_f1", ""),
        )


def _by_class(rows: list[ClassRow] | list[EventRow], field: str, side: str) -> list[Series]:
    names = {"": "feature", "_untrained": "untrained dictionary", "_neuron": "best neuron"}
    return [
        series(name + side, look, [(r.label, getattr(r, field + end)) for r in rows], bool(end))
        for look, (end, name) in enumerate(names.items())
    ]


def frame_features(
    training: Training,
    extraction: Extraction,
    selection: SelectionResult,
    max_clips: int,
    max_frames: int,
    saes: StrPath,
    features: StrPath,
    moments: StrPath,
) -> FrameFeaturesResult:
    """Also write the folder `saes`, and the tables `features` and `moments`, if only empty."""
    from atlas.stages.shared.hearing import hear_sample  # reading the result needs no torch

    Path(saes).mkdir(parents=True, exist_ok=True)
    _write(features, FEATURE_COLUMNS, [])
    _write(moments, MOMENT_COLUMNS, [])
    extractor = extraction.start()
    timed = extraction.checkpoint.encoder_class().defines("frame_count")
    if not timed or extractor.encoder.frames_refusal():
        raise NotApplicable(NO_FRAMES)
    cell, layer, (seed, *_) = training.cell, selection.selected_layer, training.seeds
    sample = hear_sample(extractor, cell.clips, layer, (max_clips, max_frames), cell.seed)
    del extractor  # and with it the weights, before training
    made = LayerAnalysis(layer=layer, **training.made())
    made = made.replace(settings=made.settings.replace(max_clips=max_clips, max_frames=max_frames))
    coder, *controls = _coders(training, sample, seed)
    save_sae(saes, seed, coder, {"seed": seed, "reads": "frames", **made.as_dict()})
    codes, untrained, reseeded = (
        _codes(one, sample.reel.frames, training.job.threads) for one in (coder, *controls)
    )
    classes = find_classes(sample, cell.clips, cell.labels)
    portraits = Portraits(sample, classes, codes, untrained, reseeded)
    ranked, pulled = list[ClassFeatures](), None
    if classes and len(cell.fitted):
        pulled = pulls(classes.cases, codes, coder.decoder, cell.probe(cell.layer(layer)).weight)
    ranked += class_features(sample, classes, codes, untrained, pulled) if classes else ()
    _write(features, FEATURE_COLUMNS, _feature_rows(portraits))
    _write(moments, MOMENT_COLUMNS, _moment_rows(ranked))
    kept = sorted(ranked, key=lambda one: -one.oddness)[:MOST_CLASSES]
    turns = [[one.odd_sound for one in kept], *zip_longest(*(one.features for one in kept))]
    shown = [one.feature for one in chain.from_iterable(turns) if one] + portraits.strongest()
    return FrameFeaturesResult(
        sae=_sae_row(training, coder, portraits),
        hop_seconds=sample.reel.hop,
        bands_hz=sample.reel.bands.reshape(-1, 2).mean(axis=1).round().tolist(),
        features=[portraits.shown(feature) for feature in [*dict.fromkeys(shown)][:MOST_SHOWN]],
        counted="frames" if classes and classes.events else "clips",
        classes=sorted(kept, key=lambda one: one.label),
        **made.as_dict(),
    )


def _coders(training: Training, sample: Sample, seed: int) -> list[SparseCoder]:
    """Return the dictionary, an untrained one, and one from another seed."""
    x, recipe, job = sample.reel.frames[sample.train], training.recipe, training.job
    k = recipe.for_width(x.shape[1]).k
    shorter = replace(recipe, epochs=0, min_steps=-(-recipe.steps(len(x)) // RESEEDED))
    trained = []
    for own, number in ((training, seed), (replace(training, recipe=shorter), seed + 1)):
        progress = job.progress(f"Training a frame SAE of {job.title}, seed {number}")
        trained.append(SparseCoder(k=k, **own.once(x, None, number, coder_arrays, progress)))
    first, second = trained
    return [first, untrained_coder(x, len(first.encoder), k, recipe.seed + seed), second]


def _codes(coder: SparseCoder, frames: NDArray, threads: int) -> csr_array:
    """Half of the work is in finding the largest, for which NumPy has only one thread."""
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        return vstack([*pool.map(coder.encode, np.split(frames, range(BLOCK, len(frames), BLOCK)))])


def _sae_row(training: Training, coder: SparseCoder, portraits: Portraits) -> FrameSaeRow:
    sample, rows = portraits.sample, portraits.rows.values()
    train, clips = sample.train, sum(clip.split == "train" for clip in sample.clips)
    scored = np.union1d(
        training.cell.sample(np.flatnonzero(train), SCORED_FRAMES), (~train).nonzero()
    )
    x, side, frames = sample.reel.frames[scored], train[scored], int(train.sum())
    ours = r_squared_by_side(x, coder.decode(portraits.codes[scored]), side)
    plain = r_squared_by_side(x, pca_reconstruction(x, side, coder.k), side)
    return FrameSaeRow(
        features=len(coder.encoder),
        k=coder.k,
        steps=training.recipe.steps(frames),
        clips=clips,
        frames=frames,
        held_out_clips=len(sample.clips) - clips,
        held_out_frames=len(train) - frames,
        dead_share=1 - len(rows) / len(coder.encoder),
        r2_train=ours[0],
        r2_held_out=ours[1],
        pca_r2_train=plain[0],
        pca_r2_held_out=plain[1],
        returning_share=float(np.mean([row.returns for row in rows])) if rows else None,
        **portraits.purity(training.min_support),
    )


def _feature_rows(portraits: Portraits) -> list[Json]:
    """Each has its strongest moment."""
    return [
        row.as_dict() | portraits.sample.moment(portraits.runs(feature)[0]).as_dict()
        for feature, row in portraits.rows.items()
    ]


def _moment_rows(ranked: list[ClassFeatures]) -> list[Json]:
    return [
        {"class": one.label, "rank": feature.rank, "feature": feature.feature} | moment.as_dict()
        for one in ranked
        for feature in one.features
        for moment in feature.moments
    ]


def _write(path: StrPath, columns: list[str], rows: list[Json]) -> None:
    """Six digits would round away the times of a long recording, so those are written in full."""
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    write_table(path, table.assign(start=table.start.map(str), end=table.end.map(str)))

"""From a store and its clip list to geometry.json, probes.json and selection.json."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from functools import partial

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.geometry import Geometry, measure_geometry
from atlas.analyses.probes import Labels, probe_layers
from atlas.analyses.selectors import default_method, run_selectors
from atlas.corpora.clips import read_clips
from atlas.errors import InputError
from atlas.files import Json, StrPath, read_json, write_json
from atlas.report.progress import Reporter
from atlas.stores.activations import open_store


class Cell:
    """One encoder on one dataset, as arrays.

    Rows are ordered by their content, so that the order of a table changes no fold or draw.
    """

    def __init__(self, store: StrPath, clips: StrPath) -> None:
        self.store, rows = open_store(store), read_clips(clips)
        if self.store.clip_ids != [clip.clip_id for clip in rows]:
            raise InputError(
                f"{store} does not hold the clips of {clips}. Delete it and run again."
            )
        keys = [(clip.unit, clip.sha256, clip.label) for clip in rows]
        self.order = sorted(range(len(rows)), key=keys.__getitem__)
        rows = [rows[row] for row in self.order]
        self.class_names = sorted({clip.label for clip in rows} - {""})
        numbers = {name: number for number, name in enumerate(self.class_names)}
        self.labels = Labels(
            classes=np.array([numbers.get(clip.label, -1) for clip in rows]),
            splits=np.array([clip.split for clip in rows]),
            units=np.array([clip.unit for clip in rows]),
        )
        self.train = self.labels.splits == "train"

    def layer(self, layer: int) -> NDArray[np.float32]:
        return self.store.layer(layer)[self.order]

    def train_layers(self) -> Iterator[NDArray[np.float32]]:
        return (self.layer(layer)[self.train] for layer in self.store.layers)

    def write(self, path: StrPath, content: Json, **settings: object) -> None:
        made = self.store.attrs
        how = {"checkpoint": made["checkpoint"], "settings": made["settings"] | settings}
        write_json(path, content | how)


def make_geometry(cell: Cell, out: StrPath, *, concentration_k: int) -> None:
    geometry = measure_geometry(cell.train_layers(), concentration_k)
    content = {"clips": int(cell.train.sum()), **asdict(geometry)}
    cell.write(out, content, concentration_k=concentration_k)


def make_probes(
    title: str,
    cell: Cell,
    corpus: StrPath,
    out: StrPath,
    *,
    c: float,
    folds: int,
    resamples: int,
    seed: int,
    threads: int,
    reporter: Reporter,
) -> None:
    metric = read_json(corpus)["metric"]
    probes = probe_layers(
        cell.layer,
        len(cell.store.layers),
        cell.labels,
        metric=metric,
        c=c,
        folds=folds,
        resamples=resamples,
        seed=seed,
        threads=threads,
        progress=partial(reporter.progress, f"Probing {title}"),
    )
    content = {"metric": metric, **asdict(probes)}
    cell.write(out, content, c=c, folds=folds, resamples=resamples, seed=seed)


def make_selection(
    cell: Cell,
    geometry: StrPath,
    probes: StrPath,
    out: StrPath,
    *,
    method: str,
    shots: int,
    seed: int,
) -> None:
    measured, probed = read_json(geometry), read_json(probes)
    selection = run_selectors(
        cell.train_layers(),
        cell.labels.classes[cell.train],
        cell.labels.units[cell.train],
        Geometry(**{field.name: measured[field.name] for field in fields(Geometry)}),
        probed["validation"] and probed["validation"]["scores"],
        shots=shots,
        seed=seed,
    )
    default = default_method(selection.picks, probed["enough_labels"])
    used = default if method == "auto" else method
    if selection.picks[used] is None:
        raise InputError(
            f"selection.method is '{method}', which needs more labels than the dataset has. "
            f"Set it to 'auto', which here means '{default}'."
        )
    content = {"method": used, "selected_layer": selection.picks[used], **asdict(selection)}
    cell.write(out, content, method=method, shots=shots, seed=seed)

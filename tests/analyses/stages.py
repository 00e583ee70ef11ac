"""Planted arrays through the stages, from a store to its record."""

import json
from collections import Counter
from io import StringIO

import numpy as np

from atlas.corpora.clips import Clip, write_clips
from atlas.files import fingerprint, write_json
from atlas.report.progress import Display
from atlas.stages.arrays import Cell
from atlas.stages.metrics import make_geometry, make_probes, make_selection
from atlas.stages.record import make_record
from atlas.stores.activations import write_store

SPLITS = ("train", "validation", "test")


def make_clips(classes, splits, units=None):
    """A class of -1 is no label."""
    units = range(len(classes)) if units is None else units
    return [
        Clip(f"{n}.wav", "", "" if c < 0 else f"c{c}", "", "", s, 1.0, fingerprint(n), "", int(u))
        for n, (c, s, u) in enumerate(
            zip(classes, np.broadcast_to(splits, len(classes)), units, strict=True)
        )
    ]


def describe(clips, metric):
    classes = Counter(clip.label for clip in clips if clip.label)
    labels = {split: [clip.label for clip in clips if clip.split == split] for split in SPLITS}
    return {
        "metric": metric,
        "clips": {"used": len(clips), "skipped": 0},
        "classes": classes,
        "classes_not_in_test": sorted(classes.keys() - set(labels["test"])),
        "splits": {s: {"clips": len(x), "labelled": sum(map(bool, x))} for s, x in labels.items()},
        "warnings": [],
        "settings": {"max_seconds": None},
    }


def run_stages(folder, clips, layers, method="auto", metric="accuracy", protocol="holdout"):
    """Return the content of each JSON file, by its stem."""
    store, table = folder / "clean.zarr", folder / "clips.csv"
    paths = {
        name: folder / f"{name}.json" for name in ("corpus", "geometry", "probes", "selection")
    }
    corpus, geometry, probes, selection = paths.values()
    made = {"checkpoint": {"source": "planted"}, "settings": {"whisper_window": None}}
    write_store(store, [c.clip_id for c in clips], lambda rows: (x[rows] for x in layers), made)
    write_clips(table, clips)
    write_json(corpus, describe(clips, metric))

    cell = Cell(store, table)
    make_geometry(cell, geometry, concentration_k=2)
    settings = {
        "protocol": protocol,
        "c": 1.0,
        "folds": 5,
        "resamples": 300,
        "seed": 0,
        "threads": 1,
    }
    make_probes("planted", cell, corpus, probes, reporter=Display(StringIO()), **settings)
    make_selection(cell, geometry, probes, selection, method=method, shots=5, seed=0)
    make_record("encoder", "dataset", folder / "record.json", **paths)
    return {
        path.stem: json.loads(path.read_bytes(), parse_constant=_not_strict)
        for path in folder.glob("*.json")
    }


def _not_strict(word):
    raise AssertionError(f"{word} is not JSON")

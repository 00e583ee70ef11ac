"""Running a stage as its rule does, and planted arrays from a store to its record."""

import json
from collections import Counter
from io import StringIO

import numpy as np

from atlas.corpora.clips import Clip, write_clips
from atlas.files import fingerprint, write_json
from atlas.report.progress import Display
from atlas.stages.shared.calling import Job, run_stage
from atlas.stores.activations import write_store
from atlas.tasks import TASKS

SPLITS = ("train", "validation", "test")
MADE = {
    "checkpoint": {"source": "planted", "revision": None, "family": "wav2vec2", "sha256": "0" * 64},
    "settings": {
        "precision": "float32",
        "dtype": "float32",
        "whisper_window": None,
        "max_seconds": None,
        "seed": 0,
    },
}


def quiet_job(cache, **machine):
    return Job("a test", Display(StringIO()), cache, **machine)


def files(folder):
    """Return a cell's files, by the names that the rules give them."""
    results = ("checkpoint", "corpus", "geometry", "probes", "selection", "cost")
    return {name: folder / f"{name}.json" for name in results} | {
        "clips": folder / "clips.csv",
        "skipped": folder / "skipped.csv",
        "store": folder / "clean.zarr",
        "descriptors": folder / "descriptors.safetensors",
    }


def run(stage, folder, stem=None, /, **given):
    """Run a stage on a folder's files. Write its result as STEM.json, and return that content."""
    result = run_stage(stage, files(folder) | {"job": quiet_job(folder / "cache")} | given)
    if result is None:
        return None
    result.write(path := folder / f"{stem or stage}.json")
    return _read(path)


def make_clips(classes, splits, units=None):
    """A class of -1 is no label."""
    units = range(len(classes)) if units is None else units
    return [
        Clip(f"{n}.wav", "", "" if c < 0 else f"c{c}", "", "", s, 1.0, fingerprint(n), "", int(u))
        for n, (c, s, u) in enumerate(
            zip(classes, np.broadcast_to(splits, len(classes)), units, strict=True)
        )
    ]


def write_dataset(folder, clips, metric="accuracy", max_seconds=None):
    task = next(t.name for t in TASKS.values() if metric in (m.name for m in t.metrics))
    classes = Counter(filter(None, map(TASKS[task].class_of, clips)))
    labels = {split: [clip.label for clip in clips if clip.split == split] for split in SPLITS}
    corpus = {
        "source": "planted",
        "layout": "table",
        "task": task,
        "metric": metric,
        "clips": {"used": len(clips), "skipped": 0},
        "classes": classes,
        "classes_not_in_test": sorted(classes.keys() - set(labels["test"])),
        "split_by": "given",
        "splits": {s: {"clips": len(x), "labelled": sum(map(bool, x))} for s, x in labels.items()},
        "warnings": [],
        "settings": {"max_seconds": max_seconds, "max_skipped": 0, "test_fraction": 0.2, "seed": 0},
    }
    write_clips(folder / "clips.csv", clips)
    write_json(folder / "corpus.json", corpus)


def write_cost(folder, cost):
    lists = dict.fromkeys(["operations", "cost", "seconds", "time_share"], cost)
    rest = {"window_seconds": [1], "clips": 1, "device": "cpu"}
    write_json(folder / "cost.json", lists | rest | MADE)


def run_stages(folder, clips, layers, method="auto", metric="accuracy", protocol="holdout"):
    """Return the content of each JSON file, by its stem."""
    clip_ids = [clip.clip_id for clip in clips]
    write_store(folder / "clean.zarr", clip_ids, lambda rows: (x[rows] for x in layers), MADE)
    write_dataset(folder, clips, metric)
    run("geometry", folder, concentration_k=2)
    run("probes", folder, protocol=protocol, c=1.0, folds=5, resamples=300, seed=0)
    run("selection", folder, method=method, shots=5, seed=0, protocol=protocol)
    run("record", folder, encoder="encoder", dataset="dataset")
    return {path.stem: _read(path) for path in folder.glob("*.json")}


def _read(path):
    return json.loads(path.read_bytes(), parse_constant=_not_strict)


def _not_strict(word):
    raise AssertionError(f"{word} is not JSON")

"""Peak memory of the jobs of `select` that follow extraction: python -m benchmarks.stored

The vectors are synthetic, and one layer is planted as the best. They are put in a cache, and each
stage then runs as its rule runs it, in a new process. The figure is that process's peak resident
set, as Linux reports it. A million clips take 6 GB of disk for each layer of width 768, in TMPDIR.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

RESULTS = ("geometry", "probes", "selection", "record")
STAGES = ("extract", *RESULTS, "figure", "page", "excerpts", "overview")
CLASSES, AT_ONCE, IDENTITY = 10, 4096, {"weights": "planted"}
METRICS = {"classify": "accuracy", "regress": "r2", "tag": "mean_ap"}
EMPTY = ("scores", "answers", "analyses", "by_layer", "catalogues", "timelines")
OF_THE_GRID = {"clips": "clips", "probes": "probes", "selections": "selection"}
OF_THE_GRID |= {"records": "record", "costs": "cost", "corpora": "corpus"}


def plant(folder: Path, count: int, layers: int, width: int, task: str) -> None:
    """The classes lie furthest apart at the layer before the last."""
    from atlas.stages.shared.sharding import Receipt
    from atlas.stores.cache import ClipCache
    from tests.analyses.stages import MADE, make_clips, write_cost, write_dataset

    rng = np.random.default_rng(0)
    classes, splits = (
        rng.integers(CLASSES, size=count),
        np.where(np.arange(count) % 5, "train", "test"),
    )
    clips = [
        replace(clip, path=f"/data/corpus/audio/{clip.clip_id}", label=clip.label[1:], level_db=x)
        for clip, x in zip(
            make_clips(classes, splits), rng.normal(-20, 3, count).round(2), strict=True
        )
    ]
    write_dataset(folder, clips, METRICS[task])
    write_cost(folder, np.linspace(0.1, 1, layers).tolist())
    centres = rng.standard_normal((CLASSES, width), np.float32) / width**0.5
    scales, offset = np.logspace(-1, 1, width, dtype=np.float32), np.float32(3)

    def vectors() -> Iterator[tuple[np.ndarray, ...]]:
        for start in range(0, count, AT_ONCE):
            signal = centres[classes[start : start + AT_ONCE]]
            noise = rng.standard_normal(signal.shape, np.float32)
            apart = (2 / (1 + abs(layer - layers + 2) / 2) for layer in range(layers))
            yield from zip(*((noise + a * signal) * scales + offset for a in apart), strict=True)

    keys = (clip.sha256 for clip in clips)
    ClipCache(folder / "cache", IDENTITY, ()).add(zip(keys, map(list, vectors()), strict=True))
    Receipt(identity=IDENTITY, provenance=MADE).write(folder / "receipt.json")


def run(stage: str, folder: Path, threads: int, folds: int) -> None:
    from atlas.config import Config
    from atlas.report.progress import Display
    from atlas.stages.shared.calling import Job, run_stage

    config, job = Config(), Job("planted", Display(StringIO()), folder / "cache", threads=threads)
    given = {name: folder / f"{name}.json" for name in ("corpus", "cost", *RESULTS)} | {
        **vars(config.probe),
        **vars(config.selection),
        **vars(config.bootstrap),
        "protocol": config.protocol,
        "folds": folds,
        "seed": config.seed,
        "clips": folder / "clips.csv",
        "store": folder / "clean.zarr",
        "receipts": [folder / "receipt.json"],
        "extraction": argparse.Namespace(job=job),  # with receipts, no encoder is loaded
        "encoder": "planted",
        "dataset": "synthetic",
        "job": job,
        "png": folder / "layers.png",
        "out": folder / "report" / stage,
        "first_page": folder / "report/index.html",
        "settings": config.model_dump(exclude={"output", "cache", "encoders", "datasets"}),
        "limits": config.report.model_dump(),
        **{name: [] for name in EMPTY},
    }
    if stage in ("excerpts", "overview"):  # they take a list, with a file for each cell
        given |= {many: [given[one]] for many, one in OF_THE_GRID.items()}
    if result := run_stage(stage, given):
        result.write(folder / f"{stage}.json")


def measure(*words: object) -> tuple[float, float]:
    """Return the peak gigabytes and the processor seconds of this program with these words."""
    command = [sys.executable, "-m", "benchmarks.stored", *sys.argv[1:], *map(str, words)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise SystemExit(f"This failed: {command}")
    return usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--layers", type=int, default=5)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--task", choices=METRICS, default="classify")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folds", type=int, default=5, help="of the cross-validation")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    options, first = parser.parse_args(), dict[str, float]()
    if options.step:
        step, folder = options.step[0], Path(options.step[1])
        if step in STAGES:
            return run(step, folder, options.threads, options.folds)
        return plant(folder, int(step), options.layers, options.width, options.task)
    for count in options.clips:
        with TemporaryDirectory() as scratch:
            (folder := Path(scratch, "synthetic")).mkdir()
            measure("--step", count, folder)
            print(f"{count:,} clips, {options.layers} layers of width {options.width}", flush=True)
            for stage in STAGES:
                peak, seconds = measure("--step", stage, folder)
                ratio = peak / first.setdefault(stage, peak)
                print(
                    f"  {'assembly' if stage == 'extract' else stage}: {peak:.2f} GB, "
                    f"{ratio:.2f} times the first, {seconds:.0f} processor seconds",
                    flush=True,
                )
            record = json.loads((folder / "record.json").read_bytes())
            scores = [round(layer["test_score"], 4) for layer in record["layers"]]
            print(
                f"  planted layer {options.layers - 2}, chose {record['selected_layer']}: {scores}"
            )


if __name__ == "__main__":
    main()

"""What tuned heads gain on test: python -m benchmarks.tuning DIR [DIR ...]

Each DIR is a results folder that was run with --tune. A pair is an encoder on a dataset, and a gain
is in points of its own metric, over its plain probe on the same test clips.

With --heads, each pair's answering head is also fitted as `export` would fit it. That gives its
calibration error on test, and the share of clips that `embed` would mark as unfamiliar: of its test
clips, and of the datasets in the same folder that share no clip with it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from atlas.analyses.readout import Readout
from atlas.export.heads import calibration_of, novelty_of
from atlas.export.results import open_run
from atlas.files import Json, read_json
from atlas.stages.shared.cells import Cell
from atlas.tasks import parse_record


def gains(folder: Path) -> Iterator[Json]:
    for path in sorted(folder.glob("records/*/*.json")):
        record = parse_record(read_json(path), path)
        if (tuned := record.tuned) and tuned.gain is not None and tuned.gain_interval:
            points = 100 * np.array([record.score, tuned.gain, *tuned.gain_interval])
            yield {
                "folder": folder,
                "encoder": record.encoder,
                "dataset": record.dataset,
                **dict(zip(("plain", "gain", "low", "high"), points, strict=True)),
                "layers": len(tuned.layers),
                "std": "std" in tuned.statistics,
                "c": f"{tuned.c:g}" if tuned.c else "",
            }


def head(folder: Path, encoder: str, dataset: str) -> Json:
    run, row = open_run(folder, encoder, dataset), dict[str, float]()
    layer, tuned = run.record.selected_layer, run.record.tuned
    answering = (tuned.readout, tuned.c) if tuned else (Readout((layer,)), None)
    if (found := calibration_of(run, *answering)) and found.error and found.error_before:
        row |= {"error_before": 100 * found.error_before, "error": 100 * found.error}
    if fitted := novelty_of(run, layer):
        (novelty, counts), seen, shares = fitted, {clip.sha256 for clip in run.cell.clips}, []
        for store in sorted(folder.glob(f"activations/{encoder}/*/clean.zarr")):
            other = Cell(store, folder / "datasets" / store.parent.name / "clips.csv")
            if seen.isdisjoint(hashes := {clip.sha256 for clip in other.clips}):
                shares.append(100 * np.mean(novelty(other.layer(layer)) > 1))
                seen |= hashes  # so that a corpus with several tasks counts once
        row["own_marked"] = 100 * counts.marked / counts.test_clips
        row |= {"others_marked": float(np.mean(shares))} if shares else {}
    return row


def summary(table: pd.DataFrame) -> str:
    return (
        f"Over {len(table)} pairs the mean gain is {table.gain.mean():+.2f} points, from "
        f"{table.gain.min():+.1f} to {table.gain.max():+.1f}. Beyond the noise, "
        f"{(table.low > 0).sum()} gain and {(table.high < 0).sum()} lose."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--datasets", default="", help="a pattern that their names must contain")
    parser.add_argument("--heads", action="store_true", help="also calibration and the mark")
    options = parser.parse_args()
    table = pd.DataFrame(row for folder in options.folders for row in gains(folder))
    if table.empty or (table := table[table.dataset.str.contains(options.datasets)]).empty:
        parser.error("No such record has a tuned head with a test score. Run select with --tune.")
    if options.heads:
        pairs = table[["folder", "encoder", "dataset"]].to_numpy()
        table = table.join(heads := pd.DataFrame([head(*pair) for pair in pairs], table.index))
    print(table.drop(columns="folder").to_string(index=False, float_format="{:.1f}".format))
    print(summary(table))
    if options.heads:
        print(heads.agg(["mean", "min", "max"]).to_string(float_format="{:.1f}".format))


if __name__ == "__main__":
    main()

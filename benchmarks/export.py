"""An export beside the whole encoder: python -m benchmarks.export DIR -e ENCODER

DIR is a results folder, whose clips are the audio. The whole encoder is the export of its last
layer, so that no decoder, text tower or head counts as a saving. Both run on the tuned path, and
by the lines of their cards.

Decoding is timed; loading the models and a warm-up are not. The sides take turns on the same
clips. Memory is the peak resident set of a new process that loads one side and runs the clips.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import logging

from atlas import CutEncoder, export_encoder
from atlas.audio import load_audio
from atlas.corpora.clips import read_clips
from atlas.files import read_json
from benchmarks.turns import seconds_by_round, spread_evenly

PATHS = ("tuned", "plain transformers")
Side = Callable[[Sequence[str]], object]


def load_side(folder: Path, path: str) -> Side:
    if path == "tuned":
        return CutEncoder(folder, device="cpu").transform
    logging.disable_progress_bar()
    code = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[0]
    card: dict[str, Any] = {}
    with chdir(folder):
        exec(code, card)
    rate, crop = card["RATE"], read_json(folder / "export.json")["settings"]["max_seconds"]
    return lambda clips: [card["embed"](load_audio(Path(c), rate, crop), rate) for c in clips]


def peak_megabytes(folder: Path, path: str, clips: Sequence[str]) -> float:
    command = [sys.executable, "-m", "benchmarks.export", "--peak", str(folder), path, *clips]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def print_own_peak(folder: str, path: str, *clips: str) -> None:
    """Read VmHWM, because a child's ru_maxrss starts at its parent's size."""
    load_side(Path(folder), path)(clips)
    print(int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6)


def show(measure: str, whole: float, cut: float, digits: int, spread: str = "") -> None:
    row = f"| {measure} | {whole:.{digits}f} | {cut:.{digits}f} | {cut / whole:.2f}{spread} |"
    print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument("-e", "--encoder", required=True)
    parser.add_argument("--dataset")
    parser.add_argument("--layer", type=int)
    parser.add_argument("--clips", type=int, default=80, help="spread evenly over the corpus")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        whole, cut = folders = Path(scratch, "whole"), Path(scratch, "cut")
        run = options.results, options.encoder
        made = export_encoder(*run, cut, dataset=options.dataset, layer=options.layer)
        export_encoder(*run, whole, dataset=options.dataset, layer=made["final_layer"])
        rows = read_clips(Path(options.results, "datasets", made["dataset"], "clips.csv"))
        clips = [row.path for row in spread_evenly(rows, options.clips)]
        print(
            f"{made['encoder']}, layer {made['layer']} of {made['final_layer']}: {len(clips)} "
            f"clips, {torch.get_num_threads()} threads, {CutEncoder(cut, device='cpu').settings}"
        )
        print("| Measure | Whole encoder | Export | Ratio |\n" + "|---" * 4 + "|")
        sizes = [sum(file.stat().st_size for file in f.iterdir()) / 1e6 for f in folders]
        show("Files, MB", sizes[0], sizes[1], 1)
        for path in PATHS:
            sides = [load_side(folder, path) for folder in folders]
            seconds = seconds_by_round(sides, clips, min(options.rounds, len(clips)))
            ratios, each = seconds[1] / seconds[0], seconds.sum(axis=1) / len(clips)
            spread = f" ({ratios.min():.2f} to {ratios.max():.2f} over rounds)"
            show(f"Seconds per clip, {path}", each[0], each[1], 3, spread)
            peaks = [peak_megabytes(folder, path, clips) for folder in folders]
            show(f"Peak memory, MB, {path}", peaks[0], peaks[1], 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peak"]:
        print_own_peak(*sys.argv[2:])
    else:
        main()

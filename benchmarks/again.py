"""A `select` with nothing to do, beside an older one: python -m benchmarks.again AUDIO OLD -o DIR

OLD is a checkout of the older code. Each side first brings its own folder in DIR up to date, which
is not timed. Then they take turns.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

START = [sys.executable, "-P", "-c", "from atlas.cli.main import main; main()"]


def seconds(code: Path, words: list[str]) -> tuple[float, float]:
    """Return the command's time, and its processor time."""
    start, used = time.perf_counter(), sum(os.times()[2:4])
    environment = os.environ | {"PYTHONPATH": str(code.absolute())}
    subprocess.run([*START, *words], env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("old", type=Path)
    parser.add_argument("-e", "--encoder", default="whisper-tiny")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sides = {"older": options.old, "this": Path(__file__).parents[1]}
    words = ["select", options.audio, "-e", options.encoder, "--whisper-window", "trimmed", "-o"]
    turns = [
        [seconds(code, [*words, str(options.output / name)]) for name, code in sides.items()]
        for _ in range(1 + options.rounds)
    ]
    print("| | Older | This | Ratio |\n" + "|---" * 4 + "|")
    medians = np.median(turns[1:], axis=0).T
    for name, (older, this) in zip(("Seconds", "Processor seconds"), medians, strict=True):
        print(f"| {name} | {older:.2f} | {this:.2f} | {this / older:.2f} |")


if __name__ == "__main__":
    main()

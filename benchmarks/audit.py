"""An audit beside a selection: python -m benchmarks.audit AUDIO -e ENCODER -o DIR

Each command starts with an empty folder and an empty cache. Download the checkpoint first. Memory
is the largest sum over the command's processes, read once a second. Shared pages count once.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

PROGRAM = Path(sys.executable).with_name("audio-atlas")


def measure(*command: str | Path) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):  # a job has just ended
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(1)
    if process.returncode:
        raise SystemExit(f"This failed: {command}")
    return time.perf_counter() - start, peak / 1e9


def seconds_by_rule(results: Path) -> Counter[str]:
    spent: Counter[str] = Counter()
    for path in (results / "timings").rglob("*.tsv"):
        rule = path.relative_to(results / "timings").parts[0].removesuffix(".tsv")
        spent[rule] += round(float(path.read_text().splitlines()[1].split()[0]))
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("-e", "--encoder", default="wav2vec2-base-960h")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    options = parser.parse_args()
    options.output.mkdir(parents=True)
    words = options.audio, "-e", options.encoder, "--max-seconds", "5", "-o"
    found = {c: measure(PROGRAM, c, *words, options.output / c) for c in ("select", "audit")}
    print("| Command | Seconds | Ratio | Peak GB | Ratio |\n" + "|---" * 5 + "|")
    for command, (seconds, peak) in found.items():
        longer, larger = seconds / found["select"][0], peak / found["select"][1]
        print(f"| {command} | {seconds:.0f} | {longer:.1f} | {peak:.2f} | {larger:.2f} |")
    spent = seconds_by_rule(options.output / "audit")
    print("Seconds by rule:", dict(spent.most_common()))
    added = spent["frame_features"] / (spent.total() - spent["frame_features"])
    print(f"The frame features add {added:.0%} to the other jobs' time.")


if __name__ == "__main__":
    main()

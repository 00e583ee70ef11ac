"""Peak memory of `audio-atlas select` as a corpus grows: python -m benchmarks.memory

The corpus is synthetic. The figure is the resident set of the command's largest process, as
Linux reports it.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from atlas.demo import CONTOURS, make_corpus
from benchmarks.audit import PROGRAM


def peak_gigabytes(*command: str | Path) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {command}")
    return usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-e", "--encoder", default="wav2vec2-base-960h")
    parser.add_argument("--clips", type=int, nargs="+", default=[200, 3200])
    parser.add_argument("--seconds", type=float, default=5, help="of each clip")
    options = parser.parse_args()
    plain = None
    with TemporaryDirectory() as scratch:
        audio = Path(scratch, "audio")
        for count in sorted(options.clips):
            make_corpus(audio, count // len(CONTOURS), options.seconds)
            plain = plain or peak_gigabytes(
                sys.executable, "-m", "benchmarks.plain", options.encoder, audio
            )
            results = Path(scratch, str(count))
            ours = peak_gigabytes(PROGRAM, "select", audio, "-e", options.encoder, "-o", results)
            print(
                f"{count} clips: {ours:.2f} GB, {ours / plain:.2f} times the plain recipe's "
                f"{plain:.2f} GB on {min(options.clips)} clips",
                flush=True,
            )


if __name__ == "__main__":
    main()

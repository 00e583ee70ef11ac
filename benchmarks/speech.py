"""Time and memory of speech recognition as a corpus grows: python -m benchmarks.speech TABLE

TABLE has `path`, `transcript` and `split`. The larger corpus is copies of it at slightly different
speeds, so that no clip is served from the cache. Every layer gets a head. The default encoder is
whisper-tiny up to its first block. Memory is measured as in benchmarks.audit.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.io import wavfile
from transformers import WhisperFeatureExtractor, WhisperModel

from atlas.audio import load_audio
from atlas.corpora.discover import list_corpus
from benchmarks.audit import PROGRAM, measure, seconds_by_rule

RATE = 16000


def multiply(table: str, times: int, folder: Path) -> Path:
    folder.mkdir()
    with (folder / "copies.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "transcript", "split"])
        for row, entry in enumerate(list_corpus(table).entries):
            samples = (load_audio(entry.path, RATE).clip(-1, 1) * 32767).astype(np.int16)
            for copy in range(times):
                rate = round(RATE * (1 + (copy - (times - 1) / 2) / 100))
                wavfile.write(folder / f"{row}-{copy}.wav", rate, samples)
                writer.writerow([f"{row}-{copy}.wav", entry.transcript, entry.split])
    return folder / "copies.csv"


def shallow_whisper(folder: Path) -> Path:
    WhisperModel.from_pretrained("openai/whisper-tiny", encoder_layers=1).save_pretrained(folder)
    WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny").save_pretrained(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("-e", "--encoder")
    parser.add_argument("--times", type=int, default=10)
    options = parser.parse_args()
    words, first = ["--whisper-window", "trimmed", "--set", "layers=all"], None
    print("| Corpus | Seconds | Ratio | Peak GB | Ratio | Seconds by rule |\n" + "|---" * 6 + "|")
    for times in (1, options.times):
        with TemporaryDirectory() as scratch:
            table = multiply(options.table, times, Path(scratch, "audio"))
            encoder = options.encoder or shallow_whisper(Path(scratch, "shallow"))
            results = Path(scratch, "results")
            seconds, peak = measure(PROGRAM, "select", table, "-e", encoder, *words, "-o", results)
            first = first or (seconds, peak)
            rules = dict(seconds_by_rule(results).most_common(4))
            print(
                f"| {times} times | {seconds:.0f} | {seconds / first[0]:.1f} | {peak:.2f} "
                f"| {peak / first[1]:.2f} | {rules} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

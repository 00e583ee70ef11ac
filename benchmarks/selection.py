"""`select` beside a plain script, start to end: python -m benchmarks.selection AUDIO

The script is the plain recipe, then scikit-learn probes with five-fold validation at every layer.
Each side is a new process with an empty cache. Download the checkpoint first. AUDIO is a table with
labels, split into train and test.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import cross_val_score

from atlas.corpora.discover import list_corpus
from benchmarks.audit import PROGRAM, measure, seconds_by_rule
from benchmarks.plain import MAX_SECONDS, PlainRecipe
from benchmarks.probes import plain_probe


def script(audio: str, encoder: str) -> None:
    clips, recipe = list_corpus(audio).entries, PlainRecipe(encoder)
    labels, train = (
        np.array([c.label for c in clips]),
        np.array([c.split == "train" for c in clips]),
    )
    for x in np.stack([recipe(clip.path) for clip in clips], axis=1):
        validation = cross_val_score(plain_probe(), x[train], labels[train], cv=5).mean()
        print(
            validation, plain_probe().fit(x[train], labels[train]).score(x[~train], labels[~train])
        )


def compare(audio: str, encoder: str) -> None:
    plain, _ = measure(
        sys.executable, "-m", "benchmarks.selection", audio, "-e", encoder, "--script"
    )
    with TemporaryDirectory() as results:
        words = audio, "-e", encoder, "--max-seconds", str(MAX_SECONDS), "-o", results
        ours, _ = measure(PROGRAM, "select", *words)
        print(f"The script {plain:.0f} s, select {ours:.0f} s: {plain / ours:.2f} times as fast")
        print("Seconds by rule:", dict(seconds_by_rule(Path(results)).most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("-e", "--encoder", default="wav2vec2-base-960h")
    parser.add_argument("--script", action="store_true", help="run just the plain script")
    options = parser.parse_args()
    (script if options.script else compare)(options.audio, options.encoder)


if __name__ == "__main__":
    main()

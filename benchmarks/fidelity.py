"""What speed costs the answer: python -m benchmarks.fidelity AUDIO -e ENCODER -o DIR

Runs `audio-atlas select` in both precisions. float32 is set beside the plain recipe with plain
scikit-learn, and mixed beside float32. AUDIO must be labelled throughout.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

from atlas import open_store
from atlas.corpora.clips import read_clips
from atlas.files import Json
from benchmarks.audit import PROGRAM
from benchmarks.plain import MAX_SECONDS, PlainRecipe
from benchmarks.probes import plain_probe

CLOSE = 0.95


def select(audio: str, encoder: str, precision: str, folder: Path) -> tuple[Json, np.ndarray]:
    """Return the record, and the (layers, clips, width) vectors."""
    command = [PROGRAM, "select", audio, "-e", encoder]
    command += ["-o", folder, "--max-seconds", str(MAX_SECONDS), "--precision", precision, "--json"]
    (record,) = json.loads(subprocess.check_output(list(map(str, command))))
    store = open_store(folder / f"activations/{record['encoder']}/{record['dataset']}/clean.zarr")
    return record, np.stack([store.layer(layer) for layer in store.layers])


def against_plain(record: Json, vectors: np.ndarray, encoder: str, folder: Path) -> None:
    clips = read_clips(folder / "datasets" / record["dataset"] / "clips.csv")
    labels = np.array([clip.label for clip in clips])
    train, test = (np.array([clip.split == split for clip in clips]) for split in ("train", "test"))
    recipe = PlainRecipe(encoder)
    plain = np.stack([recipe(Path(clip.path)) for clip in clips], axis=1).astype(np.float64)
    clips_apart, errors = [], []
    for x, row in zip(plain, record["layers"], strict=True):
        score = plain_probe().fit(x[train], labels[train]).score(x[test], labels[test])
        clips_apart.append(abs(score - row["test_score"]) * test.sum())
        variances = np.linalg.eigvalsh(np.cov(x[train].T))
        cosines = cosine_similarity(x[train])[np.triu_indices(train.sum(), 1)]
        errors.append(row["participation_ratio"] * (variances**2).sum() / variances.sum() ** 2 - 1)
        errors.append(row["isotropy"] / (1 - abs(cosines.mean())) - 1)
    print("float32 against the plain recipe, at the worst layer:")
    print(f"  largest difference in a vector: {abs(vectors - plain).max():.1e}")
    print(f"  test accuracy: {max(clips_apart):.0f} of {test.sum()} clips apart")
    print(f"  participation ratio and isotropy: {np.abs(errors).max():.4%} apart")


def against_exact(records: tuple[Json, Json], exact: np.ndarray, mixed: np.ndarray) -> None:
    a, b = (x - exact.mean(axis=1, keepdims=True) for x in (exact, mixed))
    cosines = (a * b).sum(axis=2) / np.linalg.norm(a, axis=2) / np.linalg.norm(b, axis=2)
    scores = np.array([[row["test_score"] for row in record["layers"]] for record in records])
    print(f"mixed, which here is {records[1]['settings']['dtype']}, against float32:")
    print(f"  vectors with a centred cosine of {CLOSE} or more: {np.mean(cosines >= CLOSE):.2%}")
    print(f"  lowest centred cosine: {cosines.min():.3f}")
    print(f"  test score at the worst layer: {np.ptp(scores, axis=0).max():.4f} apart")
    for selector in ("geometry", "probe"):
        picks = [record["selectors"][selector] for record in records]
        print(f"  {selector} picks layer {picks[0]} in float32 and {picks[1]} in mixed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("-e", "--encoder", default="wav2vec2-base-960h")
    parser.add_argument("-o", "--output", type=Path, default=Path("results/fidelity"))
    options = parser.parse_args()
    (exact_record, exact), (mixed_record, mixed) = (
        select(options.audio, options.encoder, precision, options.output / precision)
        for precision in ("float32", "mixed")
    )
    against_exact((exact_record, mixed_record), exact, mixed)
    against_plain(exact_record, exact, options.encoder, options.output / "float32")


if __name__ == "__main__":
    main()

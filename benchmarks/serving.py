"""How far an export's ONNX graph, and transformers' pipeline, are from `embed` on real clips.

python -m benchmarks.serving MODEL_DIR AUDIO [CLIPS]

MODEL_DIR is a classifier from `export --onnx`. Each figure is the largest difference of a number
from that of `embed`, over clips that are spread evenly over the folder AUDIO.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
from transformers import pipeline

from atlas import CutEncoder
from atlas.audio import load_audio
from atlas.corpora.folders import AUDIO_SUFFIXES


def main(folder: str, audio: str, count: str = "40") -> None:
    warnings.simplefilter("ignore")
    files = sorted(x for x in Path(audio).rglob("*") if x.suffix.lower() in AUDIO_SUFFIXES)
    files = files[:: max(1, len(files) // int(count))]
    model, mixed = CutEncoder(folder), CutEncoder(folder, precision="mixed")
    vectors, odds = model.transform(files), model.predict_proba(files)
    made = model.manifest
    how = made["model"]["sample_rate"], made["settings"]["max_seconds"]
    waves = [load_audio(file, *how) for file in files]
    session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
    outputs = zip(*(session.run(None, {"wave": wave[None]}) for wave in waves), strict=True)
    ways = {
        "onnxruntime": list(map(np.concatenate, outputs)),
        "embed --precision mixed": [mixed.transform(files), mixed.predict_proba(files)],
    }
    if made["pipeline"] and not made.get("tuned"):
        piped = pipeline("audio-classification", folder, device="cpu", top_k=len(model.classes))
        scores = [{row["label"]: row["score"] for row in piped(wave)} for wave in waves]
        ways["pipeline"] = [np.nan, np.array([[x[name] for name in model.classes] for x in scores])]
    print(
        f"{len(files)} clips\n\n| Way | Vector | Probabilities | Other class |\n|---|---|---|---|"
    )
    for name, (vector, found) in ways.items():
        gaps = np.abs(vector - vectors).max(), np.abs(found - odds).max()
        changed = np.sum(found.argmax(axis=1) != odds.argmax(axis=1))
        print(f"| {name} | {gaps[0]:.1e} | {gaps[1]:.1e} | {changed} |")


if __name__ == "__main__":
    main(*sys.argv[1:])

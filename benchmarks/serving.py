"""How far an export's ONNX graph, and transformers' pipeline, are from `embed` on real clips.

python -m benchmarks.serving MODEL_DIR AUDIO [CLIPS]

MODEL_DIR is a classifier from `export --onnx`. The clips are spread evenly over the folder AUDIO.
Each figure is the largest difference of a number from that of `embed`.
"""

import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from transformers import pipeline

from atlas import CutEncoder
from atlas.audio import Wave, load_audio
from atlas.corpora.folders import AUDIO_SUFFIXES
from atlas.limits import MIN_SECONDS

LENGTHS = 8  # from the shortest clip to the crop or the window, evenly on a log scale


def answers(folder: str, waves: Sequence[Wave], files: Sequence[Path]) -> Iterator[tuple]:
    """Yield each way's name, vectors and probabilities. The first is that of `embed`."""
    made = CutEncoder(folder).manifest
    for precision in ("float32", "mixed"):
        model = CutEncoder(folder, sample_rate=made["model"]["sample_rate"], precision=precision)
        yield f"embed --precision {precision}", model.transform(waves), model.predict_proba(waves)
    session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
    outputs = zip(*(session.run(None, {"wave": wave[None]}) for wave in waves), strict=True)
    yield "onnxruntime", *map(np.concatenate, outputs)
    if made["pipeline"] and not made.get("tuned"):
        piped = pipeline("audio-classification", folder, device="cpu", top_k=None)
        given: dict[str, Any] = {"arrays": waves, "file names": [*map(str, files)]}
        for name, clips in given.items():
            scores = [{row["label"]: row["score"] for row in piped(clip)} for clip in clips]
            odds = np.array([[own[label] for label in model.classes] for own in scores])
            if clips:
                yield f"pipeline, on {name}", np.nan, odds


def main(folder: str, audio: str, count: str = "40") -> None:
    warnings.simplefilter("ignore")
    files = sorted(x for x in Path(audio).rglob("*") if x.suffix.lower() in AUDIO_SUFFIXES)
    files = files[:: max(1, len(files) // int(count))]
    made = CutEncoder(folder).manifest
    rate, crop = made["model"]["sample_rate"], made["settings"]["max_seconds"]
    longest = min(made["model"]["window_samples"], round(crop * rate) if crop else np.inf)
    waves = [load_audio(file, rate, longest / rate)[:longest] for file in files]
    sizes = np.geomspace(MIN_SECONDS * rate, longest, LENGTHS).round().astype(int)
    pieces = [np.resize(np.concatenate(waves[n:] + waves[:n]), x) for n, x in enumerate(sizes)]
    print("| Clips | Way | Vector | Probabilities | Other class |\n|---|---|---|---|---|")
    for kind, clips, names in (("clips", waves, files), ("lengths", pieces, [])):
        (_, vectors, odds), *others = answers(folder, clips, names)
        for way, own, found in others:
            gaps = f"{np.abs(own - vectors).max():.1e} | {np.abs(found - odds).max():.1e}"
            changed = np.sum(found.argmax(axis=1) != odds.argmax(axis=1))
            print(f"| {len(clips)} {kind} | {way} | {gaps} | {changed} |")


if __name__ == "__main__":
    main(*sys.argv[1:])

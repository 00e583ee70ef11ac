"""Extraction and an SAE step on a CUDA device, beside their baselines: python -m benchmarks.gpu

It needs no download and no corpus: the weights are random at full size, and the clips synthetic.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from atlas.demo import CONTOURS, make_corpus
from atlas.encoders.hardware import pick_device
from benchmarks import sae_step, speed
from benchmarks.plain import MAX_SECONDS
from benchmarks.random_weights import save_wav2vec2, save_whisper_small


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=800)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        print("Skipped: PyTorch finds no CUDA device.")
        return
    device = pick_device(options.device)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else "On the processor")
    print(speed.HEADER)
    with TemporaryDirectory() as scratch:
        make_corpus(audio := Path(scratch, "audio"), options.clips // len(CONTOURS), MAX_SECONDS)
        for name, save in (("wav2vec2-base", save_wav2vec2), ("whisper-small", save_whisper_small)):
            paths, folder = sorted(audio.rglob("*.wav")), save(Path(scratch, name))
            speed.compare(str(folder), paths, 4, device)
    vectors = np.random.default_rng(0).normal(size=(4000, 768)).astype(np.float32)
    sae_step.compare(vectors, options.steps, device)


if __name__ == "__main__":
    main()

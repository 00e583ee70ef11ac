"""An adapter that uses no transformers: blocks of samples, then tanh layers from weights.npy."""

import numpy as np
import torch

from atlas import Encoder, Frames

HOP = 80


class Toy(Encoder):
    readout = "Layer 0 is the samples' magnitudes, and layer k is after k products."
    sample_rate, window_samples = 8000, 8000

    def __init__(self, weights, dtype):
        super().__init__(weights.device, dtype)
        self.weights = weights

    @classmethod
    def load(cls, folder, device, dtype, **options):
        return cls(torch.from_numpy(np.load(folder / "weights.npy")).to(device), dtype)

    def prepare(self, window):
        return torch.tensor(window[: len(window) // HOP * HOP]).view(-1, HOP).abs()

    def embed(self, inputs):
        return Frames.pack(inputs)

    def above(self, frames, layer):
        x = frames.values
        for weight in self.weights[layer:]:
            x = self.block(x, weight)
            yield Frames(x, frames.lengths)

    def block(self, x, weight):
        return torch.tanh(x @ weight)


class SpeechToy(Toy):
    def frame_count(self, samples):
        return samples // HOP

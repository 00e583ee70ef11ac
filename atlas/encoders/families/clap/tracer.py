"""CLAP from the samples on, for a graph."""

import torch
from torch import Tensor

from atlas.encoders.families.clap.encoder import mel_filters
from atlas.encoders.forward import ForwardEncoder, Inputs
from atlas.encoders.tracing import ForwardTracer, TracedMels, size_of


class ClapTracer(ForwardTracer):
    def __init__(self, encoder: ForwardEncoder) -> None:
        super().__init__(encoder)
        made = encoder.extractor
        # In float32, rounding would fill the bands that hold no sound.
        how = made.fft_window_size, made.hop_length, torch.float64
        self.mels = TracedMels(mel_filters(made), *how)

    def inputs(self, wave: Tensor) -> Inputs:
        """Fill a short window as the feature extractor does: with repeats, then with silence."""
        size, samples = self.encoder.window_samples, size_of(wave)
        ends: dict[str, int | Tensor] = {"repeat": size, "repeatpad": size - size % samples}
        places = torch.arange(size)
        filled = wave[places % samples] * (
            places < ends.get(self.encoder.extractor.padding, samples)
        )
        features = 10 * self.mels(filled)[None, None]
        return {"input_features": features, "is_longer": torch.tensor([[False]])}

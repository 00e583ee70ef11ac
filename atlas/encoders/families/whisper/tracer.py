"""Whisper from the samples on, for a graph."""

import torch
import torch.nn.functional as F
from torch import Tensor

from atlas.encoders.families.whisper.spectrogram import MELS_PER_FRAME, RANGE
from atlas.encoders.forward import ForwardEncoder, Inputs
from atlas.encoders.tracing import ForwardTracer, TracedMels, size_of


class WhisperTracer(ForwardTracer):
    def __init__(self, encoder: ForwardEncoder) -> None:
        super().__init__(encoder)
        made = self.extractor = encoder.extractor
        self.mels = TracedMels(made.mel_filters, made.n_fft, made.hop_length, torch.float32)

    def inputs(self, wave: Tensor) -> Inputs:
        made = self.extractor
        filled = F.pad(wave, (0, made.n_samples), value=made.padding_value)[: made.n_samples]
        columns = self._frames(filled if self.encoder.padded else wave) * MELS_PER_FRAME
        mels = self.mels(filled[: columns * made.hop_length + 2 * made.n_fft])[:-1]
        scaled = (mels.maximum(mels.max() - RANGE) + 4) / 4
        return {"input_features": scaled[:columns].transpose(0, 1)[None]}

    def heard(self, rows: Tensor, wave: Tensor) -> Tensor:
        return rows[: self._frames(wave)]

    def _frames(self, wave: Tensor) -> Tensor:
        step = self.extractor.hop_length * MELS_PER_FRAME
        return (size_of(wave) + step - 1) // step

"""Whisper's encoder as plain transformers runs it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from atlas.audio import Wave
from atlas.encoders.families.whisper import PADDED, WINDOW
from atlas.encoders.families.whisper.encoder import MELS_PER_FRAME, WhisperEncoder, _load
from atlas.encoders.forward import ForwardEncoder, Inputs


class PlainWhisper(ForwardEncoder):
    readout = WhisperEncoder.readout

    @classmethod
    def load(
        cls, folder: Path, device: torch.device, dtype: torch.dtype, **options: Any
    ) -> "PlainWhisper":
        model, extractor = _load(folder)
        encoder = cls(model.encoder.to(device), extractor, dtype, extractor.n_samples)
        encoder.padded = options.get(WINDOW.name, WINDOW.default) == PADDED
        return encoder

    def blocks(self) -> Sequence[nn.Module]:
        return self.model.layers

    def frame_count(self, samples: int) -> int:
        return math.ceil(samples / (self.extractor.hop_length * MELS_PER_FRAME))

    def inputs(self, window: Wave) -> Inputs:
        columns = None if self.padded else self.frame_count(len(window)) * MELS_PER_FRAME
        return {"input_features": super().inputs(window)["input_features"][:, :, :columns]}

    def forward(self, inputs: Inputs) -> object:
        """The model's own pass insists on 30 s, so a trimmed window goes through its modules."""
        if self.padded:
            return self.model(**inputs)
        model, gelu = self.model, nn.functional.gelu
        x = gelu(model.conv2(gelu(model.conv1(inputs["input_features"]))))
        x = x.transpose(1, 2) + model.embed_positions.weight[: x.shape[2]]  # ONNX lacks `mT`
        for block in model.layers:
            x = block(x, None)
        return x

    def read(self, frames: Tensor, layer: int, inputs: Inputs) -> Tensor:
        return self.model.layer_norm(frames) if layer == len(self.model.layers) else frames

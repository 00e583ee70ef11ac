"""Running and cutting CLAP's audio tower."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from atlas.audio import Wave
from atlas.encoders.base import Frames, TunedEncoder
from atlas.encoders.cuts import CutPlan, hidden_state
from atlas.encoders.loading import load_preprocessor, load_whole
from atlas.encoders.mels import LogMels


class ClapEncoder(TunedEncoder):
    readout = (
        "Layer 0 is the patch embedding, and layer k the output of stage k after its patch "
        "merging. The last layer is read before the final LayerNorm. No window is fused."
    )
    padded = True

    def __init__(self, model: Any, preprocessor: Any, dtype: torch.dtype) -> None:
        super().__init__(model.device, dtype)
        self.model = model.audio_encoder
        self.preprocessor = preprocessor
        self.sample_rate = preprocessor.sampling_rate
        # The feature extractor crops anything longer at random.
        self.window_samples = int(preprocessor.nb_max_samples)
        size, hop = preprocessor.fft_window_size, preprocessor.hop_length
        # As in the extractor. In float32, rounding would fill the bands that hold no sound.
        self.log_mels = LogMels(mel_filters(preprocessor), size, hop, self.device, torch.float64)

    @classmethod
    def load(
        cls, folder: Path, device: torch.device, dtype: torch.dtype, **options: Any
    ) -> "ClapEncoder":
        model, preprocessor = _load(folder)
        return cls(model.to(device), preprocessor, dtype)

    def prepare(self, window: Wave) -> Tensor:
        """Return (1, time, mels), or the samples from which the batched path makes them.

        The extractor's own `is_longer` is random, and is dropped.
        """
        if self.batched:
            return torch.from_numpy(_filled(window, self.window_samples, self.preprocessor.padding))
        features = self.preprocessor(window, sampling_rate=self.sample_rate)
        # For fusion it gives four copies, and only longer audio reads them.
        return torch.tensor(features["input_features"][0][:1], dtype=torch.float32)

    def spectrogram(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return (windows, 1, time, mels) in decibels."""
        x = torch.stack(list(inputs))
        return (10 * self.log_mels(x, centred=True))[:, None].float() if self.batched else x

    def embed(self, inputs: Sequence[Tensor]) -> Frames:
        model = self.model
        mels = model.batch_norm(self.spectrogram(inputs).transpose(1, 3)).transpose(1, 3)
        return _frames(model.patch_embed(model.reshape_mel2img(mels), is_longer_idx=[]))

    def above(self, frames: Frames, layer: int) -> Iterator[Frames]:
        (x,), stages = frames.runs(), self.model.layers[layer:]
        for stage, resolution in zip(stages, self.model.input_resolutions[layer:], strict=True):
            mixed = self.dtype == torch.bfloat16
            with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
                x = stage(x, resolution)[0].float()
            yield _frames(x)


def plan_cut(folder: Path, layer: int) -> CutPlan:
    model, preprocessor = _load(folder)
    config, window, read = model.config, int(preprocessor.nb_max_samples), hidden_state(layer)
    if layer == len(config.depths):
        return CutPlan(model, preprocessor, window, {}, read)
    # The last stage merges no patches, so a stage of no blocks follows the one that is read.
    changes = {
        "depths": [*config.depths[:layer], 0],
        "num_attention_heads": list(config.num_attention_heads[: layer + 1]),
        "num_hidden_layers": layer + 1,
        "hidden_size": config.patch_embeds_hidden_size * 2**layer,
    }
    return CutPlan(model, preprocessor, window, changes, read, unused=("audio_encoder.norm.",))


def _load(folder: Path) -> tuple[Any, Any]:
    """Return transformers' audio tower and its feature extractor."""
    # A whole CLAP keeps the audio tower under this prefix, and the tower alone has none.
    model = load_whole("ClapAudioModel", folder, key_mapping={r"^audio_model\.": ""})
    return model, load_preprocessor(folder, feature_size=model.config.num_mel_bins)


def mel_filters(preprocessor: Any) -> NDArray:
    fusion = preprocessor.truncation == "fusion"
    return preprocessor.mel_filters if fusion else preprocessor.mel_filters_slaney


def _filled(window: Wave, size: int, padding: str) -> Wave:
    """Fill a short window as the feature extractor does: with repeats, then with silence."""
    whole = size // len(window)
    repeated = np.tile(window, {"repeat": whole + 1, "repeatpad": whole}.get(padding, 1))[:size]
    return np.pad(repeated, (0, size - len(repeated)))


def _frames(x: Tensor) -> Frames:
    return Frames(x.flatten(0, 1), [x.shape[1]] * x.shape[0])

"""Running and cutting wav2vec2, and the encoders that are built like it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from atlas.audio import Wave
from atlas.encoders.base import Frames, TunedEncoder
from atlas.encoders.blocks import Block, Step, in_place, run_blocks
from atlas.encoders.cuts import LAST_STATE, CutPlan, hidden_state
from atlas.encoders.families.waveform.convolutions import ConvolutionStack
from atlas.encoders.families.waveform.positions import Positions
from atlas.encoders.kernels import Affine
from atlas.encoders.loading import load_preprocessor, load_whole
from atlas.encoders.packing import Packing, row_length

WINDOW_SECONDS = 30
# The attention of wav2vec2's last block is so sharp that bfloat16 would spoil the final layer, from
# which every gain is measured. Published models have 12, 24 or 48 blocks. So every twelfth attends
# in float32, and a cut runs each block as the whole model does.
EXACT_EVERY = 12


class WaveformEncoder(TunedEncoder):
    readout = (
        "Layer 0 is the input to the first block, and layer k the output of block k. In a "
        "stable-LayerNorm model, the last layer is read after the encoder's final LayerNorm."
    )

    def __init__(self, model: Any, preprocessor: Any, dtype: torch.dtype) -> None:
        super().__init__(model.device, dtype)
        self.preprocessor = preprocessor
        self.sample_rate = preprocessor.sampling_rate
        self.window_samples = WINDOW_SECONDS * self.sample_rate
        encoder = model.encoder
        self.norm_first = _has_final_norm(model)
        self.convolutions = ConvolutionStack(model.feature_extractor.conv_layers, dtype)
        self.projection = model.feature_projection
        self.positions = Positions(encoder.pos_conv_embed)
        self.norm = encoder.layer_norm
        self.blocks = [
            _block(layer, self.norm_first, dtype, dtype if number % EXACT_EVERY else torch.float32)
            for number, layer in enumerate(encoder.layers, 1)
        ]
        first = encoder.layers[0].attention if self.blocks else None  # a cut at layer 0 has none
        self.position_bias = getattr(first, "compute_bias", None)

    @classmethod
    def load(
        cls, folder: Path, device: torch.device, dtype: torch.dtype, **options: Any
    ) -> "WaveformEncoder":
        model, preprocessor = _load(folder)
        return cls(model.to(device), preprocessor, dtype)

    def prepare(self, window: Wave) -> Tensor:
        features = self.preprocessor(window, sampling_rate=self.sample_rate)
        return torch.as_tensor(features["input_values"][0], dtype=torch.float32)

    def frame_count(self, samples: int) -> int:
        return self.convolutions.frame_count(samples)

    def embed(self, inputs: Sequence[Tensor]) -> Frames:
        if self.batched:
            frames, windows = self.convolutions.together(inputs)
            return Frames(self._embed(frames, windows), windows)
        return Frames.pack([self._embed(self.convolutions(wave)) for wave in inputs])

    def above(self, frames: Frames, layer: int) -> Iterator[Frames]:
        bias = self._widest_bias if self.batched else self._bias(max(frames.lengths))
        return run_blocks(frames, self.blocks[layer:], self.norm if self.norm_first else None, bias)

    def _embed(self, frames: Tensor, windows: Packing | None = None) -> Tensor:
        """frames: of the convolutions, for one window or for `windows`."""
        projected = self.projection(frames[None])
        x = (projected[0] if isinstance(projected, tuple) else projected)[0]  # HuBERT has no tuple
        x = x + (self.positions.together(x, windows) if windows else self.positions(x))
        return x if self.norm_first else self.norm(x)

    def _bias(self, frames: int) -> Tensor | None:
        return self.position_bias(frames, frames).contiguous() if self.position_bias else None

    @cached_property
    def _widest_bias(self) -> Tensor | None:
        return self._bias(row_length(self.frame_count(self.window_samples)))


def plan_cut(folder: Path, layer: int) -> CutPlan:
    model, preprocessor = _load(folder)
    spare = _has_final_norm(model) and layer < model.config.num_hidden_layers
    changes = {"num_hidden_layers": layer + spare}
    if getattr(model.config, "add_adapter", False):  # it would shorten last_hidden_state
        changes["add_adapter"] = False
    window = WINDOW_SECONDS * preprocessor.sampling_rate
    read = hidden_state(layer) if spare else LAST_STATE
    # Only training reads the mask's vector, and a checkpoint may lack it.
    return CutPlan(model, preprocessor, window, changes, read, spare, ("masked_spec_embed",))


def _load(folder: Path) -> tuple[Any, Any]:
    """Return transformers' model, without a head, and its feature extractor."""
    return load_whole("AutoModel", folder), load_preprocessor(folder, feature_size=1)


def _has_final_norm(model: Any) -> bool:
    return type(model.encoder).__name__.endswith("StableLayerNorm")


def _block(layer: Any, norm_first: bool, dtype: torch.dtype, attending: torch.dtype) -> Block:
    attention, feed_forward = layer.attention, layer.feed_forward
    return Block(
        heads=attention.num_heads,
        norm_first=norm_first,
        attention_norm=layer.layer_norm,
        query_key_value=Affine(attending, attention.q_proj, attention.k_proj, attention.v_proj),
        attention_out=Affine(dtype, attention.out_proj),
        feed_forward_norm=layer.final_layer_norm,
        expand=Affine(dtype, feed_forward.intermediate_dense),
        activation=in_place(feed_forward.intermediate_act_fn),
        contract=Affine(dtype, feed_forward.output_dense),
        gate=_wavlm_gate(attention) if hasattr(attention, "gru_rel_pos_linear") else None,
        adapter=getattr(layer, "adapter_layer", None),
    )


def _wavlm_gate(attention: Any) -> Step:
    """WavLM scales its relative position bias by a gate on each head's share of the query frame."""
    linear, constant = attention.gru_rel_pos_linear, attention.gru_rel_pos_const
    heads = attention.num_heads

    def gate(x: Tensor) -> Tensor:
        per_head = x.unflatten(2, (heads, -1)).transpose(1, 2)
        update, reset = linear(per_head).unflatten(3, (2, -1)).sum(4).sigmoid().chunk(2, dim=3)
        return update * (reset * constant - 1) + 2

    return gate

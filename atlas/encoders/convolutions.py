"""The wav2vec2 convolution stack, as matrix products on (time, channels) arrays.

The first convolution stays in float32, because rounding the waveform is what spoils bfloat16.
"""

from typing import Any

import torch
from torch import Tensor, nn

from atlas.encoders.blocks import in_place

# Output frames per tile on a processor. The first layer is 64 times longer than the output, and
# a tile of it should stay near the cache.
CPU_TILE = 256


class Convolution:
    """A strided convolution with its activation, and its LayerNorm if it has one."""

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        self.kernel, self.stride = layer.conv.kernel_size[0], layer.conv.stride[0]
        # (kernel * inputs, outputs), to match rows of consecutive frames
        self.weight = layer.conv.weight.permute(2, 1, 0).flatten(0, 1).contiguous().to(dtype)
        self.bias = None if layer.conv.bias is None else layer.conv.bias.to(dtype)
        self.norm = getattr(layer, "layer_norm", None)
        self.activation = in_place(layer.activation)

    def product(self, x: Tensor) -> Tensor:
        """Multiply `stride` taps at a time: their rows do not overlap, so nothing is copied."""
        count, channels = (len(x) - self.kernel) // self.stride + 1, x.shape[1]
        step = self.stride * channels
        out = None
        for start, weight in enumerate(self.weight.split(step)):
            rows = x[start * self.stride :].as_strided((count, len(weight)), (step, 1))
            out = rows @ weight if out is None else out.addmm_(rows, weight)
        assert out is not None
        return out if self.bias is None else out.add_(self.bias)

    def finish(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        if isinstance(self.norm, nn.LayerNorm):
            x = self.norm(x.float())
        return self.activation(x.to(dtype))


class ConvolutionStack:
    def __init__(self, layers: nn.ModuleList, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.first = Convolution(layers[0], torch.float32)
        self.rest = [Convolution(layer, dtype) for layer in list(layers)[1:]]
        # Each output frame sees `span` frames of the first layer, and moves on by `hop`.
        self.span, self.hop = 1, 1
        for layer in self.rest:
            self.span += (layer.kernel - 1) * self.hop
            self.hop *= layer.stride

    def frame_count(self, samples: int) -> int:
        patches = (samples - self.first.kernel) // self.first.stride + 1
        return (patches - self.span) // self.hop + 1

    def __call__(self, wave: Tensor) -> Tensor:
        """Map (samples,) to (frames, channels) in float32."""
        patches = wave.unfold(0, self.first.kernel, self.first.stride)
        patches, weight, bias = self._first_layer(patches)
        frames = self.frame_count(len(wave))
        tile = CPU_TILE if wave.is_cpu else frames
        tiles = []
        for start in range(0, frames, tile):
            stop = (min(start + tile, frames) - 1) * self.hop + self.span
            x = nn.functional.linear(patches[start * self.hop : stop], weight.T, bias)
            x = self.first.finish(x, self.dtype)
            for layer in self.rest:
                x = layer.finish(layer.product(x), self.dtype)
            tiles.append(x)
        return torch.cat(tiles).float()

    def _first_layer(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Fold a group norm into the weights.

        It standardises each channel over the whole window. A channel is linear in the patches, so
        its variance follows from their small covariance, without a pass over the output.
        """
        norm = self.first.norm
        if not isinstance(norm, nn.GroupNorm):
            return patches.contiguous(), self.first.weight, self.first.bias
        centred = patches.double() - patches.mean(dim=0, dtype=torch.float64)
        weight = self.first.weight.double()
        variance = ((centred.T @ centred / len(centred)) @ weight * weight).sum(dim=0)
        weight = weight * norm.weight * torch.rsqrt(variance + norm.eps)
        return centred.float(), weight.float(), norm.bias

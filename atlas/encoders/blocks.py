"""Transformer blocks over packed windows.

Windows of any lengths lie end to end. Every step but attention works frame by frame, so it runs
once for the batch, and attention runs inside each window, so a window's frames cannot depend on
its neighbours. It takes one call for each run of equal lengths, or one in all where the lengths
are a `Packing`.

Matrix products use the encoder's dtype. The residual stream and the norms stay in float32.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atlas.encoders.base import Frames
from atlas.encoders.hardware import has_amx
from atlas.encoders.kernels import Affine
from atlas.encoders.packing import Packing

Step = Callable[[Tensor], Tensor]
LONG_WINDOW = 128  # frames
SCORES_AT_ONCE = 2**20  # of attention, which then fit in the cache


def in_place(activation: nn.Module) -> Step:
    """Return a transformers activation that, if it is the usual GELU, needs no new memory."""
    return torch.ops.aten.gelu_ if type(activation).__name__ == "GELUActivation" else activation


@dataclass(frozen=True)
class Block:
    heads: int
    norm_first: bool
    attention_norm: Step
    query_key_value: Affine
    attention_out: Affine
    feed_forward_norm: Step
    expand: Affine
    activation: Step
    contract: Affine
    gate: Step | None = None  # WavLM: (windows, frames, width) to (windows, heads, frames, 1)
    adapter: Step | None = None  # MMS: a residual branch after the block

    def __call__(self, x: Tensor, lengths: Sequence[int], position_bias: Tensor | None) -> Tensor:
        """x: (sum(lengths), width). position_bias: (heads, longest, longest), for `gate`."""
        if self.norm_first:
            x = x + self._attend(self.attention_norm(x), lengths, position_bias)
            x += self._feed_forward(self.feed_forward_norm(x))
        else:
            x = self.attention_norm(x + self._attend(x, lengths, position_bias))
            x = self.feed_forward_norm(x.add_(self._feed_forward(x)))
        return x + self.adapter(x) if self.adapter else x

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.contract(self.activation(self.expand(x)))

    def _attend(self, x: Tensor, lengths: Sequence[int], position_bias: Tensor | None) -> Tensor:
        projected = self.query_key_value(x)
        if isinstance(lengths, Packing) and lengths.uneven:
            rows = lengths.rows
            inputs = rows.lay(x) if self.gate else x  # only the gate reads them
            laid = self._mix(inputs, rows.lay(projected), position_bias, rows.mask(projected.dtype))
            return self.attention_out(rows.strip.take(laid))
        runs = zip(Frames(x, lengths).runs(), Frames(projected, lengths).runs(), strict=True)
        mixed = [self._mix(inputs, run, position_bias) for inputs, run in runs]
        return self.attention_out(torch.cat(mixed) if len(mixed) > 1 else mixed[0])

    def _mix(
        self, x: Tensor, projected: Tensor, position_bias: Tensor | None, mask: Tensor | None = None
    ) -> Tensor:
        """Map (rows, frames, ...) to (rows * frames, width), by one call of attention."""
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        bias = mask
        if self.gate and position_bias is not None:
            # It depends only on the distance of two frames, so a window may start anywhere.
            frames = projected.shape[1]
            gated = self.gate(x), position_bias[:, :frames, :frames]
            bias = query.new_empty(*query.shape[:3], frames)  # contiguous, as CUDA's kernel needs
            if mask is None:
                torch.mul(*gated, out=bias)
            else:
                torch.addcmul(mask, *gated, out=bias)
        return attention(query, key, value, bias).transpose(1, 2).reshape(-1, x.shape[-1])


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """All tensors are (windows, heads, frames, ...)."""
    long_bfloat16 = query.dtype == torch.bfloat16 and query.shape[2] >= LONG_WINDOW
    if not (long_bfloat16 and query.is_cpu and bias is None) or has_amx():
        return F.scaled_dot_product_attention(query, key, value, attn_mask=bias)
    # Plain products go to oneDNN's bfloat16 kernels. With AMX, torch's own attention is the faster.
    # They round the scores, which reach 18,000 in wav2vec2's last block. Nearly all of that comes
    # from the mean key, which the softmax ignores.
    sides = query * query.shape[3] ** -0.5, key - key.mean(dim=2, keepdim=True), value
    heads = max(1, SCORES_AT_ONCE // query.shape[2] ** 2)
    parts = ([part for window in side for part in window.split(heads)] for side in sides)
    mixed = [(q @ k.mT).softmax(dim=2) @ v for q, k, v in zip(*parts, strict=True)]
    return torch.cat(mixed).view(query.shape)


def run_blocks(
    frames: Frames,
    blocks: Sequence[Block],
    final_norm: Step | None,
    position_bias: Tensor | None = None,
) -> Iterator[Frames]:
    """Yield each block's output."""
    x, lengths = frames.values, frames.lengths
    for block in blocks:
        x = block(x, lengths, position_bias)
        yield Frames(final_norm(x) if final_norm and block is blocks[-1] else x, lengths)

"""An encoder as torch operations on a window's samples, which torch's tracer can record.

Feature extractors are numpy code, so each is written here again. Under the tracer a size is a
tensor: `len`, `int` or `math.ceil` of one would fix the graph at the traced length.
"""

from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from atlas.audio import Wave
from atlas.encoders.base import Encoder
from atlas.encoders.forward import ForwardEncoder, Inputs
from atlas.encoders.mels import FLOOR


class Untraceable(Exception):
    """Why an encoder makes no graph, as the end of a sentence."""


class Tracer(nn.Module):
    """A wave is (samples,) and a layer is (rows, width)."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        # Weights that belong to no module would be constants, which cannot pass 2 GB.
        self.parts = nn.ModuleList(x for x in vars(encoder).values() if isinstance(x, nn.Module))

    def layers(self, wave: Tensor) -> Generator[Tensor, None, None]:
        raise NotImplementedError

    def heard(self, rows: Tensor, wave: Tensor) -> Tensor:
        """Return a layer's frames that hold audio."""
        return rows


class AdapterTracer(Tracer):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.encoder, wave = encoder, _trial(encoder)
        own = encoder.defines("prepare_tensor")
        self.prepare = encoder.prepare_tensor if own else _imitation(encoder.prepare(wave), wave)

    def layers(self, wave: Tensor) -> Generator[Tensor, None, None]:
        return (frames.values for frames in self.encoder.layers([self.prepare(wave)]))


class ForwardTracer(Tracer):
    """A subclass defines `inputs`."""

    def __init__(self, encoder: ForwardEncoder) -> None:
        super().__init__(encoder)
        self.encoder = encoder

    def inputs(self, wave: Tensor) -> Inputs:
        raise NotImplementedError

    def layers(self, wave: Tensor) -> Generator[Tensor, None, None]:
        encoder, inputs = self.encoder, self.inputs(wave)
        with closing(encoder.states(inputs)) as states:
            for layer, state in enumerate(states):
                rows = state.movedim(encoder.width_axis(layer) % state.ndim, state.ndim - 1)
                yield encoder.read(rows.flatten(0, -2), layer, inputs)


class SampleTracer(ForwardTracer):
    """For a model that takes the samples themselves."""

    def __init__(self, encoder: ForwardEncoder, shortest: int = 0) -> None:
        """shortest: the samples to which a shorter window is filled with silence."""
        super().__init__(encoder)
        self.shortest, wave = shortest, _trial(encoder)
        self.makers = {name: _imitation(x, wave) for name, x in encoder.inputs(wave).items()}

    def inputs(self, wave: Tensor) -> Inputs:
        if self.shortest:
            wave = F.pad(wave, (0, self.shortest))[: size_of(wave).clamp(min=self.shortest)]
        return {name: make(wave) for name, make in self.makers.items()}


class TracedMels(nn.Module):
    """`LogMels` with mirrored ends. ONNX's own transform is slow at sizes such as 400."""

    waves: Tensor
    filters: Tensor

    def __init__(self, filters: NDArray, size: int, hop: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.size, self.hop = size, hop
        transform = torch.fft.rfft(torch.hann_window(size, dtype=torch.float64).diag())
        self.register_buffer("waves", torch.cat([transform.real, transform.imag], dim=1).to(dtype))
        self.register_buffer("filters", torch.tensor(np.vstack([filters, filters]), dtype=dtype))

    def forward(self, wave: Tensor) -> Tensor:
        """Return (1 + samples // hop, mels)."""
        count = size_of(wave) // self.hop + 1  # a tensor, so that the graph takes any length
        starts = torch.arange(count) * self.hop  # type: ignore[call-overload]
        mirrored = F.pad(wave[None, None], (self.size // 2,) * 2, "reflect").flatten()
        columns = mirrored[starts[:, None] + torch.arange(self.size)].to(self.waves.dtype)
        parts = columns @ self.waves
        return ((parts * parts) @ self.filters).float().clamp(min=FLOOR).log10()


def size_of(wave: Tensor) -> Tensor:
    """Return the number of samples, as a tensor with or without the tracer."""
    size = wave.shape[0]
    return size if isinstance(size, Tensor) else torch.tensor(size)


def _standardised(wave: Tensor) -> Tensor:
    """As wav2vec2's feature extractor does. onnxruntime's long sums drift in float32."""
    centred = wave.double() - wave.double().mean()
    return (centred / ((centred * centred).mean() + 1e-7).sqrt()).float()


def _trial(encoder: Encoder) -> Wave:
    samples = min(encoder.sample_rate, encoder.window_samples) - 1
    return np.random.default_rng(0).normal(0.01, 0.1, samples).astype(np.float32)


def _imitation(made: Tensor, wave: Wave) -> Callable[[Tensor], Tensor]:
    """Return what makes `made` of `wave`: the samples, perhaps standardised, or their mask."""
    shape = [1 if size == 1 else -1 for size in made.shape]
    if made.squeeze().shape == wave.shape:
        for make in (torch.clone, _standardised, torch.ones_like):
            if torch.allclose(make(torch.tensor(wave)), made.flatten().float(), atol=1e-5):
                return lambda x: make(x).to(made.dtype).reshape(shape)
    raise Untraceable("it reads features that are made of the waveform by code outside torch")

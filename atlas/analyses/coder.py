"""A top-k sparse coder and its recipe: an autoencoder of one layer, or a transcoder to the next."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from atlas.errors import InputError

BLOCK = 1024  # clips whose dense pre-activations are held at once
ANNEALING = 0.5  # the share of the steps over which k falls


@dataclass(frozen=True)
class Recipe:
    expansion: int  # features for each input dimension
    k: int
    first_k: int
    epochs: int
    min_steps: int
    batch_size: int
    learning_rate: float
    seed: int

    def for_width(self, width: int) -> "Recipe":
        """With as many active features as dimensions, any dictionary would reconstruct."""
        k, first_k = (max(1, min(k, width // 2)) for k in (self.k, max(self.k, self.first_k)))
        return replace(self, k=k, first_k=first_k)

    def steps(self, clips: int) -> int:
        return max(self.epochs * math.ceil(clips / self.batch_size), self.min_steps)

    def k_at(self, step: int, steps: int) -> int:
        return round(self.k + (self.first_k - self.k) * max(0.0, 1 - step / (ANNEALING * steps)))


@dataclass(frozen=True, repr=False, eq=False)
class SparseCoder:
    """Takes and gives vectors as a store holds them. Its scaling is a part of it."""

    k: int
    input_mean: NDArray[np.float32]  # (width,)
    input_scale: NDArray[np.float32]  # (1,)
    encoder: NDArray[np.float32]  # (features, width)
    encoder_bias: NDArray[np.float32]  # (features,)
    decoder: NDArray[np.float32]  # (features, output width), with rows of unit norm
    decoder_bias: NDArray[np.float32]  # (output width,)
    output_mean: NDArray[np.float32]  # (output width,)
    output_scale: NDArray[np.float32]  # (1,)

    def encode(self, vectors: ArrayLike) -> csr_array:
        """Map (clips, width) to sparse (clips, features): the k largest, if they are positive."""
        x, (features, width) = np.asarray(vectors, np.float32), self.encoder.shape
        if x.ndim != 2 or x.shape[1] != width:
            raise InputError(f"Expected vectors of shape (clips, {width}), not {x.shape}.")
        if not np.isfinite(x).all():
            raise InputError("The vectors hold NaN or infinity.")
        chosen = np.empty((len(x), self.k), np.int32)
        values = np.empty((len(x), self.k), np.float32)
        for start in range(0, len(x), BLOCK):
            rows = slice(start, start + BLOCK)
            before = (x[rows] - self.input_mean) / self.input_scale @ self.encoder.T
            before += self.encoder_bias
            chosen[rows] = np.sort(np.argpartition(before, -self.k)[:, -self.k :])
            values[rows] = np.take_along_axis(before, chosen[rows], axis=1).clip(0)
        starts = np.arange(len(x) + 1) * self.k
        codes = csr_array((values.ravel(), chosen.ravel(), starts), (len(x), features))
        codes.eliminate_zeros()
        return codes

    def decode(self, codes: csr_array | NDArray) -> NDArray[np.float32]:
        """Map (clips, features), sparse or dense, to (clips, output width)."""
        return (codes @ self.decoder + self.decoder_bias) * self.output_scale + self.output_mean

    def reconstruct(self, vectors: ArrayLike) -> NDArray[np.float32]:
        """Apply the SAE or the transcoder (paper A, eq. 24 and 26)."""
        return self.decode(self.encode(vectors))


def untrained_coder(train: NDArray, features: int, k: int, seed: int) -> SparseCoder:
    """Return a dictionary of random unit rows, with the scaling that training would give it."""
    rows = np.random.default_rng(seed).standard_normal((features, train.shape[1]), np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    mean, scale = scaling(train)
    biases = np.zeros(features, np.float32), np.zeros_like(mean)
    return SparseCoder(k, mean, scale, rows, biases[0], rows, biases[1], mean, scale)


def scaling(vectors: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the mean, and the one scalar that gives centred vectors a mean squared norm of 1."""
    mean = vectors.mean(axis=0, dtype=np.float64)
    # With many frames, making room for a whole copy takes far longer than the sums.
    blocks = np.split(vectors, range(BLOCK, len(vectors), BLOCK))
    squares = [((block - mean) ** 2).sum(axis=1) for block in blocks]
    scale = np.sqrt(np.concatenate(squares).mean())
    return mean.astype(np.float32), np.array([scale or 1], np.float32)

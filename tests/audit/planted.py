"""Data with a known sparse answer."""

import numpy as np

from atlas.analyses.coder import SparseCoder


def unit_rows(count, width, rng):
    rows = rng.normal(size=(count, width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def sparse_codes(clips, atoms, active, rng):
    codes = np.zeros((clips, atoms))
    chosen = rng.random(codes.shape).argsort(axis=1)[:, :active]
    np.put_along_axis(codes, chosen, rng.uniform(1, 2, chosen.shape), axis=1)
    return codes


def coder_of(encoder, decoder, k, scale=1.0):
    def zeros(size):
        return np.zeros(size, np.float32)

    scale, width, out = np.float32([scale]), encoder.shape[1], decoder.shape[1]
    weights = np.float32(encoder), zeros(len(encoder)), np.float32(decoder), zeros(out)
    return SparseCoder(k, zeros(width), scale, *weights, zeros(out), scale)

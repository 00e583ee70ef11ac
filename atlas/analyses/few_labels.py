"""Closed-form judgements of a layer from a few labels. Each costs one small decomposition."""

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.large import (
    Vectors,
    block_of,
    centred,
    gram,
    in_blocks,
    mapped,
    rows_of,
    summed,
)

RIDGE = 1.0
# The ratios of signal to noise variance that the evidence is maximised over.
RATIOS = np.logspace(-2, 4, 121)


def draw_shots(classes: NDArray, units: NDArray, shots: int, seed: int) -> NDArray[np.intp]:
    """Return the rows of up to `shots` clips of each class. -1 is no class.

    A class takes one clip from each of its units before a second from any, because a clip left
    out is easy to name from its twin. With one seed, a larger draw holds the smaller ones.
    """
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(classes >= 0))
    turns = _earlier_equals(classes[rows] * (units.max() + 1) + units[rows])
    rows = rows[np.argsort(turns, kind="stable")]
    return np.sort(rows[_earlier_equals(classes[rows]) < shots])


def _earlier_equals(keys: NDArray) -> NDArray[np.intp]:
    """Count, for each key, the equal keys before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.intp)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def principal_axes(x: Vectors) -> tuple[NDArray, Vectors]:
    """Return the nonzero eigenvalues of x x', and their (clips, axes) eigenvectors.

    Decomposing the smaller Gram matrix is several times faster than an SVD of x.
    """
    wide = len(x) <= x.shape[1]
    variances, axes = np.linalg.eigh(gram(block_of(x).T if wide else x))
    real = variances > 1e-12 * variances.max()
    variances, axes = variances[real], axes[:, real]
    return variances, axes if wide else mapped(lambda block: block @ axes / np.sqrt(variances), x)


class LinearFit:
    """Labelled vectors, ready for a linear model with an intercept of their one-hot labels."""

    def __init__(self, vectors: Vectors, classes: NDArray, values: NDArray | None = None) -> None:
        """vectors: (clips, width), standardised. classes: (clips,), of two kinds or more.

        values: (clips,) or (clips, tags), to model in place of the classes. Some must vary.
        """
        kinds, self.classes = np.unique(classes, return_inverse=True)
        self.count, self.width = vectors.shape
        self.targets = rows_of(np.eye(len(kinds)), self.classes)
        if values is not None:
            columns = values.reshape(self.count, -1)
            varying = in_blocks(columns[:, (columns != columns[0]).any(axis=0)])
            self.targets = mapped(lambda block: block.astype(np.float64), varying)
        self.centred = centred(self.targets)
        self.variances, self.axes = principal_axes(centred(vectors))
        self.along, self.squares = summed(  # (axes, classes) and (classes,)
            lambda axes, y: (axes.T @ y, (y**2).sum(axis=0)), self.axes, self.centred
        )

    def leave_one_out(self) -> float:
        """Return a ridge classifier's accuracy on each clip when fitted on all the others."""
        kept = self.variances / (self.variances + RIDGE)

        def hits(axes: NDArray, targets: NDArray, centred: NDArray, classes: NDArray) -> int:
            residuals = centred - axes @ (kept[:, None] * self.along)
            leverage = 1 / self.count + axes**2 @ kept
            predicted = targets - residuals / (1 - leverage)[:, None]
            return np.sum(predicted.argmax(axis=1) == classes)

        return float(summed(hits, self.axes, self.targets, self.centred, self.classes) / self.count)

    def evidence(self) -> float:
        """Return the largest log marginal likelihood, for each clip and class.

        A class's centred labels are Gaussian, with covariance noise * (I + ratio * X X' / width).
        Each class has its own noise, at its best value, and all share the ratio. Centring uses up
        one degree of freedom; were it counted, an infinite ratio would always win.
        """
        freedom = self.count - 1
        growth = RATIOS[:, None] * self.variances / self.width  # (ratios, axes)
        unexplained = self.squares - growth / (1 + growth) @ self.along**2
        noise = np.log(2 * np.pi * np.e * unexplained / freedom).mean(axis=1)
        return float((-noise - np.log1p(growth).sum(axis=1) / freedom).max() / 2)

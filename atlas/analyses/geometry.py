"""How a layer's vectors fill their space. No labels are needed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from atlas.analyses.large import block_of, centred, gram, in_blocks, mapped, summed
from atlas.analyses.ties import best


@dataclass(frozen=True)
class Geometry:
    """One value for each layer."""

    participation_ratio: list[float]
    isotropy: list[float]
    concentration: list[float]
    geometry_score: list[float]


def measure_geometry(layers: Iterable[NDArray], concentration_k: int) -> Geometry:
    """Measure each layer, with its concentration (paper W, eq. 14) and score (paper A, eq. 4).

    layers: (clips, width) arrays, whose widths may differ.
    """

    def measure(vectors: NDArray) -> tuple[float, float, float]:
        shares = variance_shares(vectors)
        return participation_ratio(shares), isotropy(vectors), float(shares[:concentration_k].sum())

    # Unlike a loop, `map` lets go of a layer before it asks for the next.
    ratios, isotropies, concentrations = map(list, zip(*map(measure, layers), strict=True))
    score = (min_max(ratios) + min_max(isotropies)) / 2
    return Geometry(ratios, isotropies, concentrations, score.tolist())


def label_free_layers(geometry_score: Sequence[float]) -> dict[str, int]:
    """Return the two baselines, and the layer that geometry proposes (paper A, eq. 4)."""
    final = len(geometry_score) - 1
    return {"final": final, "middle": final // 2, "geometry": best(geometry_score)}


def variance_shares(vectors: NDArray) -> NDArray[np.float64]:
    """Return each principal axis's share of the variance, largest first; zeros if there is none."""
    first = vectors[0].astype(np.float64)  # equal rows leave no rounding error to measure
    x = centred(mapped(lambda block: block - first, in_blocks(vectors)))
    products = gram(block_of(x).T if len(x) < x.shape[1] else x)
    variances = np.linalg.eigvalsh(products)[::-1].clip(0)
    return variances / (variances.sum() or 1)


def participation_ratio(shares: NDArray) -> float:
    """Return the effective number of axes in use (paper W, eq. 1 and 6)."""
    return float(1 / (shares @ shares)) if shares.any() else 0.0


def isotropy(vectors: NDArray) -> float:
    """Return 1 - |mean cosine| over pairs of distinct, uncentred rows (paper W, eq. 2).

    It takes O(clips * width). A row of zeros has cosine 0 with every other.
    """

    def directions(block: NDArray) -> tuple[NDArray, int]:
        x = block.astype(np.float64)
        norms = np.linalg.norm(x, axis=1)
        shrunk = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        return shrunk @ x, int(np.count_nonzero(norms))

    total, nonzero = summed(directions, in_blocks(vectors))
    cosines = total @ total - nonzero  # less each row with itself
    return float(1 - abs(cosines) / (len(vectors) * (len(vectors) - 1)))


def min_max(values: ArrayLike) -> NDArray[np.float64]:
    """Scale to the range 0 to 1. Values that differ by rounding alone all become 0."""
    x = np.asarray(values, dtype=np.float64)
    return (x - x.min()) / np.ptp(x) if np.ptp(x) > 1e-9 else np.zeros_like(x)

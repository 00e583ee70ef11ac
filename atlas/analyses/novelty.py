"""How far a clip's vector lies from train's, as a multiple of what is rare in held-out clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from atlas.analyses.calibration import FEWEST_CLIPS
from atlas.analyses.large import Vectors, gram, in_blocks, joined, standardised
from atlas.analyses.protocols import Rows

RARE = 0.01  # the share of held-out clips that lie beyond 1
# Added to each standardised variance. A few clips do not show every direction in which more vary.
RIDGE = 1.0


@dataclass(frozen=True)
class Novelty:
    """A Mahalanobis distance, which keeps no clip's own vector."""

    mean: NDArray[np.float32]  # (width,)
    whitening: NDArray[np.float32]  # (width, width)

    @classmethod
    def around(cls, vectors: Vectors) -> Self:
        scaler, x = standardised(vectors, np.float32)
        identity = np.eye(x.shape[1])
        inverse = solve_triangular(cholesky(gram(x) / len(x) + RIDGE * identity), identity)
        whitening = np.ascontiguousarray(inverse / scaler.scale_[:, None], np.float32)
        return cls(scaler.mean_.astype(np.float32), whitening)

    def __call__(self, vectors: NDArray) -> NDArray:
        return np.linalg.norm((vectors - self.mean) @ self.whitening, axis=-1)


def fit_novelty(
    vectors: NDArray, train: Rows, pairs: Sequence[tuple[Rows, Rows]]
) -> Novelty | None:
    """Return None if too few clips are held out to say what is rare, or if they are all one.

    vectors: of every clip. pairs: the rows to fit on, and the rows to hold out.
    """
    if (count := sum(len(held) for _, held in pairs)) < FEWEST_CLIPS:
        return None
    x = in_blocks(vectors)
    distances = np.concatenate([joined(Novelty.around(x[fit]), x[held]) for fit, held in pairs])
    # A new clip of the same source is as likely to take one rank among these as another.
    limit = np.sort(distances)[min(int(np.ceil((count + 1) * (1 - RARE))), count) - 1]
    whole = Novelty.around(x[train])
    return replace(whole, whitening=whole.whitening / limit) if limit else None

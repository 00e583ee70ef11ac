"""The one way to take the best layer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

TIE = 1e-9


def best(values: ArrayLike, among: Sequence[int] | None = None) -> int:
    """Return the layer with the largest value. Ties go to the earlier layer."""
    x = np.asarray(values, dtype=np.float64)
    layers = np.arange(len(x)) if among is None else np.sort(among)
    return int(layers[np.argmax(x[layers] >= x[layers].max() - TIE)])

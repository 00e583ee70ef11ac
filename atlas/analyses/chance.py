"""Labels that mean nothing, for a control."""

import numpy as np
from numpy.typing import NDArray


def shuffled(labels: NDArray, units: NDArray, rng: np.random.Generator) -> NDArray:
    """Shuffle among the groups if each has one label, and else among the clips.

    Pieces of one recording are alike whatever they are called. A shuffle that parted them would
    set chance too low.
    """
    _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
    if np.array_equal(labels[firsts][places], labels):
        return rng.permutation(labels[firsts])[places]
    return rng.permutation(labels)

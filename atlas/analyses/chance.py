"""Labels that mean nothing, for a control."""

import numpy as np
from numpy.typing import NDArray


def shuffled(labels: NDArray, units: NDArray, rng: np.random.Generator) -> NDArray:
    """Shuffle among the groups if most clips are in a group of one label, and else among the clips.

    Pieces of one recording are alike whatever they are called. A shuffle that parted them would
    set chance too low. A recording with several labels counts as one group for each.
    """
    groups = np.unique(units, return_inverse=True)[1]
    names, numbers = np.unique(labels, return_inverse=True)
    pairs = groups * len(names) + numbers
    _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
    of_one_label = np.bincount(groups[firsts])[groups] == 1
    if 2 * of_one_label.sum() > len(labels):
        return rng.permutation(labels[firsts])[places]
    return rng.permutation(labels)

"""Character and word error rates, with paired bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import jiwer
import numpy as np
from numpy.typing import NDArray

from atlas.analyses.bootstrap import draw_weights, whole_groups


@dataclass(frozen=True)
class Errors:
    """For each clip: the edits that turn its reference into its hypothesis, and its length."""

    character_errors: list[int]
    characters: list[int]
    word_errors: list[int]
    words: list[int]


def count_errors(references: Sequence[str], hypotheses: Sequence[str]) -> Errors:
    """A character is a code point, and the space between two words is one too."""
    columns = []
    for process in (jiwer.process_characters, jiwer.process_words):
        found = [process(*pair) for pair in zip(references, hypotheses, strict=True)]
        columns.append([one.substitutions + one.deletions + one.insertions for one in found])
        columns.append([one.substitutions + one.deletions + one.hits for one in found])
    return Errors(*columns)


def rate_draws(
    errors: NDArray, lengths: NDArray, units: NDArray, resamples: int, seed: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each candidate's rate, and its (resamples, candidates) draws, which all share.

    errors: (candidates, clips). A rate is all errors over all lengths, so it can exceed 1.
    """
    units = units if whole_groups([units]) else np.arange(len(units))
    weights = draw_weights(units, resamples, np.random.default_rng(seed))
    return errors.sum(axis=1) / lengths.sum(), np.array(
        [errors @ w / (lengths @ w) for w in weights]
    )


def relative_reduction(rate: float, final: float) -> float | None:
    return (final - rate) / final if final else None

"""A trained linear CTC head over characters."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

BLANK = 0


@dataclass(frozen=True)
class CtcHead:
    characters: list[str]  # those of rows 1, 2, ...; row 0 is the blank
    mean: NDArray[np.float32]  # (width,)
    scale: NDArray[np.float32]  # (width,)
    weight: NDArray[np.float32]  # (1 + characters, width)
    bias: NDArray[np.float32]  # (1 + characters,)

    def logits(self, frames: NDArray) -> NDArray[np.float32]:
        """frames: (frames, width), as the layer gives them."""
        return (frames.astype(np.float32) - self.mean) / self.scale @ self.weight.T + self.bias

    def transcribe(self, frames: NDArray) -> str:
        return collapse(self.logits(frames).argmax(axis=1), self.characters)


def collapse(best: NDArray, characters: Sequence[str]) -> str:
    """Decode greedily, from each frame's best row: merge repeats, then drop the blanks."""
    rows = best[np.diff(best, prepend=BLANK) != 0]
    text = "".join(characters[row - 1] for row in rows if row != BLANK)
    return " ".join(unicodedata.normalize("NFC", text).split())


def frames_needed(text: str) -> int:
    """CTC gives each character a frame, and puts a blank between two that are the same."""
    return len(text) + sum(a == b for a, b in pairwise(text))

"""A small labelled corpus of synthetic audio: python -m atlas.demo FOLDER.

The class is how a tone's pitch moves. Its pitch, timbre, level and noise are random, so the
spectrum alone says little.
"""

import sys
import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from atlas.files import publish

RATE = 16_000
HARMONICS = 8

# From the position in a cycle, 0 to 1, to octaves above the base pitch.
CONTOURS: dict[str, Callable[[NDArray], NDArray]] = {
    "rising": lambda x: x,
    "falling": lambda x: 1 - x,
    "warbling": lambda x: 0.5 + np.sin(2 * np.pi * x) / 2,
    "two-tone": np.round,
}


def synthesise(label: str, seconds: float, rng: np.random.Generator) -> NDArray:
    time = np.arange(round(seconds * RATE)) / RATE
    cycle = (time * rng.uniform(2, 5) + rng.random()) % 1
    pitch = rng.uniform(110, 440) * 2 ** (rng.uniform(0.2, 0.8) * CONTOURS[label](cycle))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    numbers = np.arange(1, HARMONICS + 1)
    tone = (rng.random(HARMONICS) / numbers) @ np.sin(numbers[:, None] * phase)
    sound = tone + tone.std() * 10 ** (-rng.uniform(5, 25) / 20) * rng.standard_normal(len(time))
    return sound / abs(sound).max() * rng.uniform(0.2, 0.9)


def make_corpus(folder: Path, per_class: int = 40, seconds: float = 1.5) -> None:
    """Write class folders of WAV files. Files that are there already are left alone."""
    for number, label in enumerate(CONTOURS):
        for clip in range(per_class):
            path = folder / label / f"{clip:02d}.wav"
            if path.exists():
                continue
            samples = synthesise(label, seconds, np.random.default_rng([number, clip]))
            with publish(path) as draft, wave.open(str(draft), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((samples * 32767).astype(np.int16).tobytes())


if __name__ == "__main__":
    make_corpus(Path(sys.argv[1]))

"""Small labelled corpora of synthetic audio.

`python -m atlas.demo FOLDER` writes the demo's voices. Each hums random vowels, and the class is
who hums, which an encoder that was trained to transcribe has no reason to keep to its last layer.
The tests and benchmarks use the tones, whose class is how the pitch moves.
"""

import sys
import wave
from collections.abc import Callable, Iterable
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

# The usual pitch in Hz, and the factor on every formant, which is higher for a shorter throat.
VOICES = {
    "bass": (95, 0.88),
    "baritone": (115, 1.0),
    "tenor": (145, 0.92),
    "alto": (175, 1.12),
    "mezzo": (205, 1.02),
    "soprano": (245, 1.2),
}
# The first three formants of five vowels, in Hz.
VOWELS = np.array(
    [[700, 1200, 2500], [500, 1850, 2500], [300, 2250, 3000], [500, 850, 2400], [320, 850, 2250]]
)
BANDWIDTHS = np.array([90, 110, 170])


def synthesise(label: str, seconds: float, rng: np.random.Generator) -> NDArray:
    time = np.arange(round(seconds * RATE)) / RATE
    cycle = (time * rng.uniform(2, 5) + rng.random()) % 1
    pitch = rng.uniform(110, 440) * 2 ** (rng.uniform(0.2, 0.8) * CONTOURS[label](cycle))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    numbers = np.arange(1, HARMONICS + 1)
    tone = (rng.random(HARMONICS) / numbers) @ np.sin(numbers[:, None] * phase)
    return _recorded(tone, rng)


def hum(voice: str, seconds: float, rng: np.random.Generator) -> NDArray:
    """Glide through three random vowels, on a pitch that wanders about the voice's own."""
    usual, factor = VOICES[voice]
    place = np.linspace(0, 2, round(seconds * RATE))

    def glide(stops: NDArray) -> NDArray:
        return np.interp(place, [0, 1, 2], stops)

    pitch = usual * 2 ** glide(rng.normal(0, 0.1, 3))
    numbers = np.arange(1, int(RATE / 4 / pitch.max()) + 1)[:, None]
    strength = 1 / numbers
    for stops, width in zip(factor * rng.choice(VOWELS, 3).T, BANDWIDTHS, strict=True):
        ratio = numbers * pitch / (formant := glide(stops))
        strength = strength / np.hypot(1 - ratio**2, ratio * width / formant)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    return _recorded((strength * np.sin(numbers * phase)).sum(axis=0), rng, (20, 40))


def _recorded(
    tone: NDArray, rng: np.random.Generator, decibels: tuple[int, int] = (5, 25)
) -> NDArray:
    """Add noise, at a random distance below the tone, and set a random level."""
    noise = tone.std() * 10 ** (-rng.uniform(*decibels) / 20) * rng.standard_normal(len(tone))
    sound = tone + noise
    return sound / abs(sound).max() * rng.uniform(0.2, 0.9)


def make_corpus(
    folder: Path,
    per_class: int = 40,
    seconds: float = 1.5,
    classes: Iterable[str] = CONTOURS,
    make: Callable[[str, float, np.random.Generator], NDArray] = synthesise,
) -> None:
    """Write class folders of WAV files. Files that are there already are left alone."""
    for number, label in enumerate(classes):
        for clip in range(per_class):
            path = folder / label / f"{clip:02d}.wav"
            if path.exists():
                continue
            samples = make(label, seconds, np.random.default_rng([number, clip]))
            with publish(path) as draft, wave.open(str(draft), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((samples * 32767).astype(np.int16).tobytes())


if __name__ == "__main__":
    make_corpus(Path(sys.argv[1]), 60, 0.5, VOICES, hum)

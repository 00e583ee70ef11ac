"""Synthetic speech in which each character is a tone."""

import numpy as np

from tests.export.helpers import write_table
from tests.sounds import noise, tone, write_wav

PITCHES = {"a": 300, "ọ": 700, "ም": 1500, "b": 2800, " ": 5000}


def sentence(rng):
    words = ["".join(rng.choice([*PITCHES][:-1], rng.integers(1, 4))) for _ in range(3)]
    return " ".join(words)


def speak(text, seed):
    wave = np.concatenate([np.append(tone(PITCHES[c], 0.08), np.zeros(640)) for c in text])
    return wave + noise(seed, len(wave) / 16000) / 50


def make_speech(folder, count=60):
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        text = sentence(rng)
        write_wav(folder / f"{number}.wav", speak(text, number))
        rows.append([f"{number}.wav", f"{text.capitalize()}."])
    return write_table(folder / "tones.csv", ["path", "transcript"], rows)

"""Synthetic audio, and files that hold it."""

import wave
import zlib
from pathlib import Path

import av
import numpy as np

RATE = 16_000
CODECS = {".flac": "flac", ".ogg": "libopus", ".mp3": "libmp3lame", ".m4a": "aac"}
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 9\n"


def tone(hertz=440.0, seconds=0.5, rate=RATE, level=0.5):
    times = np.arange(round(seconds * rate)) / rate
    return (level * np.sin(2 * np.pi * hertz * times)).astype(np.float32)


def noise(seed, seconds=0.05, rate=RATE):
    """Return noise that is the same for one seed, which may be a name, and differs between two."""
    generator = np.random.default_rng(zlib.crc32(ascii(seed).encode()))
    return generator.uniform(-0.5, 0.5, round(seconds * rate)).astype(np.float32)


def write_wav(path, samples, rate=RATE):
    """Write (samples,) or (samples, channels) as 16-bit WAV, without FFmpeg."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())
    return path


def encode(path, samples, rate=RATE, codec=None):
    """Write mono or stereo samples with one of FFmpeg's codecs, by default the suffix's."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = "stereo" if samples.ndim == 2 else "mono"
    packed = np.ascontiguousarray(samples, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
    frame.sample_rate, frame.pts = rate, 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec or CODECS[path.suffix], rate=rate, layout=layout)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write_noises(root, names, seconds=0.05):
    """Write a different noise under each name, and return the root."""
    for name in names:
        write_wav(root / name, noise(name, seconds))
    return root

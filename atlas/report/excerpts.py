"""A few seconds of a clip as MP3, with its spectrogram."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from matplotlib import colormaps
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from atlas.audio import Wave, load_audio
from atlas.audio.spans import Cut

RATE, BIT_RATE = 16_000, 32_000
QUICK = {"compression_level": "7"}  # LAME's fast mode, which takes half the time
SEARCHED_SECONDS = 60  # and no view is longer
PIXELS = 192, 64
WINDOW, DECIBELS = 512, 70
FINE_PIXELS, MOMENT_PIXELS, FINE_WINDOW = (1200, 128), (400, 128), 256
MELS = 45.2  # at 8 kHz, on Slaney's scale
LOUD, MOST_GAIN = 0.7, 100  # the peak of a stretch, and the most that it is multiplied by


def excerpt(path: Path | Cut, read_seconds: float, seconds: float) -> list[str]:
    """Return the sound and the picture as data URLs. read_seconds: what the encoder heard."""
    wave = loudest(load_audio(path, RATE, min(read_seconds, SEARCHED_SECONDS)), seconds)
    wave = wave / max(1, np.abs(wave).max())
    return _urls(wave, _by_mel(_power(wave, WINDOW, PIXELS[0])), PIXELS)


def stretch(audio: Path | Cut, seconds: float, pixels: tuple[int, int]) -> list[str]:
    """The same for the first seconds, made loud, with a picture fine enough to lay events over."""
    wave = load_audio(audio, RATE, seconds)
    wave = np.pad(wave - wave.mean(), (0, max(0, round(seconds * RATE) - len(wave))))
    return _loud(wave, pixels)


def audible(audio: Path | Cut, read_seconds: float, seconds: float) -> list[str]:
    """The same for the loudest seconds, of those that the encoder heard."""
    wave = loudest(load_audio(audio, RATE, min(read_seconds, SEARCHED_SECONDS)), seconds)
    return _loud(wave - wave.mean(), MOMENT_PIXELS)


def _loud(wave: Wave, pixels: tuple[int, int]) -> list[str]:
    wave = wave * np.float32(LOUD / max(np.abs(wave).max(), LOUD / MOST_GAIN))
    return _urls(wave, _power(wave, FINE_WINDOW, pixels[0]), pixels)


def shaded(levels: ArrayLike, pixels: tuple[int, int] | None = None) -> str:
    """Return a picture as a data URL. levels: (frequencies, times), from 0 to 1."""
    colours = colormaps["magma"](np.asarray(levels)[::-1].clip(0), bytes=True)[..., :3]
    image, buffer = Image.fromarray(colours), BytesIO()
    image.resize(pixels or image.size).save(buffer, "webp", quality=60, lossless=not pixels)
    return _url("image/webp", buffer.getvalue())


def _urls(wave: Wave, power: NDArray, pixels: tuple[int, int]) -> list[str]:
    levels = 1 + 10 * np.log10((power / (power.max() or 1)).clip(1e-12)) / DECIBELS
    return [_url("audio/mpeg", _mp3(wave)), shaded(levels, pixels)]


def _url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


def loudest(wave: Wave, seconds: float) -> Wave:
    size = min(len(wave), round(seconds * RATE))
    energy = np.cumsum(np.r_[0, wave.astype(np.float64) ** 2])
    start = int(np.argmax(energy[size:] - energy[:-size]))
    return wave[start : start + size]


def _mp3(wave: Wave) -> bytes:
    frame = av.AudioFrame.from_ndarray(wave[None], format="fltp", layout="mono")
    frame.sample_rate, buffer = RATE, BytesIO()
    with av.open(buffer, "w", format="mp3") as file:
        stream = file.add_stream("mp3", RATE, QUICK, layout="mono", bit_rate=BIT_RATE)
        file.mux([*stream.encode(frame), *stream.encode()])
    return buffer.getvalue()


def _power(wave: Wave, window: int, columns: int) -> NDArray:
    """Return (frequencies, times), with each time centred on the one that it stands for."""
    hop = min(window // 2, -(-len(wave) // columns))
    padded = np.pad(wave, ((window - hop) // 2, -(-(window - hop) // 2)))
    frames = sliding_window_view(padded, window)[::hop] * np.hanning(window)
    return np.abs(np.fft.rfft(frames)).T ** 2


def _by_mel(power: NDArray) -> NDArray:
    """Keep each band's loudest row. librosa's filters would cost a `select` seconds to import."""
    mels = np.linspace(0, MELS, PIXELS[1], endpoint=False)
    hertz = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    return np.maximum.reduceat(power, np.intp(hertz * WINDOW / RATE))

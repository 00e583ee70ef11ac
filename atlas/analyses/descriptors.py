"""Classical descriptors of a clip, in six families. docs/depth.md lists them.

librosa is imported where it is used, so that the names here can be read without it.
"""

import numpy as np
from numpy.typing import NDArray

RATE = 16_000
FRAME, HOP = 1024, 256  # samples: 64 ms, every 16 ms
BLOCK_FRAMES = 2048  # the spectrum of this many frames is in memory at a time
MELS, MFCCS, CONTRAST_BANDS = 40, 20, 7
FLOOR = 1e-5  # of an amplitude, so silence is -100 dB
SOUNDING_DB = 60  # a frame further below the clip's loudest is a pause
LOWEST_PITCH, HIGHEST_PITCH = 55.0, 1760.0  # Hz
NO_PITCH = 63.0  # the middle of that range as a MIDI note, so that it is no outlier
VOICED = 0.3  # the most aperiodicity that a voiced frame has
ONSET_DB = 1.5  # how far an onset stands above the onset strength around it
BEAT_FRAMES = 2 * RATE // HOP  # the longest beat


def _spread(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}_{summary}" for summary in ("mean", "std") for name in names)


_MFCCS = [f"mfcc{number}" for number in range(1, MFCCS + 1)]
_CONTRASTS = [f"contrast{band}" for band in range(CONTRAST_BANDS)]
_NOTES = ["C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"]
FEATURES = {
    "cepstral": (*_spread(*_MFCCS), *(f"{name}_change" for name in _MFCCS)),
    "spectral": _spread("centroid", "bandwidth", "rolloff", "flatness", "crossings", *_CONTRASTS),
    "chroma": _spread(*_NOTES),
    "energy": ("level", "level_max", *_spread("level"), "level_change", "sounding_share"),
    "pitch": ("pitch_median", "pitch_iqr", "voiced_share", *_spread("aperiodicity")),
    "rhythm": ("tempo", "pulse_clarity", "onset_rate", *_spread("onset_strength")),
}
FAMILIES = tuple(FEATURES)


def describe(wave: NDArray) -> dict[str, NDArray[np.float32]]:
    """Map (samples,) at RATE to one vector for each family, ordered as in FEATURES."""
    if wave.ndim != 1 or not len(wave):
        raise ValueError(f"expected shape (samples >= 1,), got {wave.shape}")
    step = BLOCK_FRAMES * HOP
    starts = range(0, max(len(wave) - FRAME, 0) + 1, step)
    blocks = [_tracks(wave[start : start + step + FRAME - HOP]) for start in starts]
    tracks = {name: np.hstack([block.pop(name) for block in blocks]) for name in list(blocks[0])}
    level, mels = tracks["level"], tracks["mels"]
    sounding = level >= level.max() - SOUNDING_DB
    np.maximum(mels, mels.max() - 80, out=mels)  # as librosa does, but over the whole clip
    families = {
        "cepstral": _cepstral(mels[:, sounding]),
        "spectral": _mean_and_std(tracks["spectral"][:, sounding]),
        "chroma": _mean_and_std(tracks["chroma"][:, sounding]),
        "energy": _energy(level, sounding),
        "pitch": _pitch(tracks["pitch"][sounding], tracks["aperiodicity"][sounding]),
        "rhythm": _rhythm(mels, len(wave) / RATE),
    }
    return {family: np.array(values, np.float32) for family, values in families.items()}


def _tracks(block: NDArray) -> dict[str, NDArray[np.float32]]:
    """Return what is measured on each frame, as (frames,) or (features, frames)."""
    import librosa
    from librosa import feature

    block = block.astype(np.float64)
    frames = librosa.util.frame(block, frame_length=min(FRAME, len(block)), hop_length=HOP)
    block = librosa.util.pad_center(block, size=max(FRAME, len(block)))
    spectrum = np.abs(librosa.stft(block, n_fft=FRAME, hop_length=HOP, center=False)) + FLOOR
    power = spectrum**2
    centroid = feature.spectral_centroid(S=spectrum, sr=RATE)
    spectral = [
        centroid,
        feature.spectral_bandwidth(S=spectrum, sr=RATE, centroid=centroid),
        feature.spectral_rolloff(S=spectrum, sr=RATE),
        10 * np.log10(feature.spectral_flatness(S=spectrum)),
        np.diff(frames < 0, axis=0).sum(axis=0) * RATE / len(frames),
        feature.spectral_contrast(S=spectrum, sr=RATE, fmin=125, n_bands=CONTRAST_BANDS - 1),
    ]
    hertz = librosa.yin(
        block,
        fmin=LOWEST_PITCH,
        fmax=HIGHEST_PITCH,
        sr=RATE,
        frame_length=FRAME,
        hop_length=HOP,
        center=False,
    )
    tracks = {
        "level": 10 * np.log10(np.mean(frames**2, axis=0) + FLOOR**2),
        "mels": 10 * np.log10(feature.melspectrogram(S=power, sr=RATE, n_fft=FRAME, n_mels=MELS)),
        "spectral": np.vstack(spectral),
        "chroma": feature.chroma_stft(S=power, sr=RATE, tuning=0.0),
        "pitch": librosa.hz_to_midi(hertz),
        "aperiodicity": _aperiodicity(power, np.rint(RATE / hertz).astype(int)),
    }
    return {name: track.astype(np.float32) for name, track in tracks.items()}


def _aperiodicity(power: NDArray, periods: NDArray) -> NDArray:
    """Return YIN's normalised difference at each frame's period: 0 if it repeats, 1 for noise.

    librosa's YIN names a pitch for any frame, and does not say how well it fits.
    """
    lags = periods.max() + 1
    taper = np.fft.irfft(np.abs(np.fft.rfft(np.hanning(FRAME + 1)[:-1])) ** 2)
    correlation = np.fft.irfft(power, axis=0)[:lags] / taper[:lags, None]
    # The small addition makes a constant frame, which differs at no lag, aperiodic.
    difference = np.maximum(1 - correlation / correlation[0], 0) + 1e-9
    at = periods, np.arange(len(periods))
    return np.minimum(difference[at] * periods / difference.cumsum(axis=0)[at], 1)


def _mean_and_std(rows: NDArray) -> list[float]:
    return [summary(row, dtype=np.float64) for summary in (np.mean, np.std) for row in rows]


def _change(track: NDArray) -> float:
    """Return the mean absolute step from one frame to the next."""
    return float(np.abs(np.diff(track)).sum(dtype=np.float64) / max(len(track) - 1, 1))


def _cepstral(mels: NDArray) -> list[float]:
    from librosa import feature

    mfccs = feature.mfcc(S=mels, n_mfcc=MFCCS + 1)[1:]  # the first is the level
    return [*_mean_and_std(mfccs), *map(_change, mfccs)]


def _energy(level: NDArray, sounding: NDArray) -> list[float]:
    overall = 10 * np.log10(np.mean(10 ** (level.astype(np.float64) / 10)))
    heard = level[sounding]
    return [overall, level.max(), *_mean_and_std(heard[None]), _change(heard), sounding.mean()]


def _pitch(notes: NDArray, aperiodicity: NDArray) -> list[float]:
    voiced = aperiodicity <= VOICED
    low, median, high = np.percentile(notes[voiced] if voiced.any() else [NO_PITCH], [25, 50, 75])
    return [median, high - low, voiced.mean(), *_mean_and_std(aperiodicity[None])]


def _rhythm(mels: NDArray, seconds: float) -> list[float]:
    import librosa
    from scipy.ndimage import gaussian_filter1d

    strength = librosa.onset.onset_strength(S=mels, sr=RATE, center=False)
    onsets = librosa.onset.onset_detect(
        onset_envelope=strength, sr=RATE, hop_length=HOP, normalize=False, delta=ONSET_DB
    )
    # Smoothing lets a beat that is no whole number of frames match itself.
    pulse = gaussian_filter1d(strength.astype(np.float64) - strength.mean(), 1)
    correlation = librosa.autocorrelate(pulse, max_size=BEAT_FRAMES + 1)
    correlation = librosa.util.fix_length(correlation, size=BEAT_FRAMES + 1)
    # The addition, (0.1 dB)² a frame, keeps the ripple of a steady sound from being a pulse.
    correlation = np.maximum(correlation, 0) / (correlation[0] + 0.01 * len(pulse))
    tempo = librosa.feature.tempo(tg=correlation[:, None], sr=RATE, hop_length=HOP).item()
    clarity = correlation[round(60 * RATE / HOP / tempo)]
    return [tempo, clarity, len(onsets) / seconds, *_mean_and_std(strength[None])]

"""Decoding: any format that FFmpeg reads becomes mono float32, with full scale at 1."""

import hashlib
import math
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from atlas.errors import InputError
from atlas.files import sha256_file
from atlas.limits import MAX_SECONDS, MIN_SECONDS

BLOCK_SAMPLES = 1 << 16
RESAMPLER_REACH = 0.25  # seconds read past a crop, so that the crop leaves no edge effect
LFS_POINTER = b"version https://git-lfs"
GUESSED_LENGTH = ("mp3", "aac")  # FFmpeg may estimate their length from the first bit rate
# A program that writes WAV to a pipe cannot know the size, and states one of about 2 or 4 GB.
STREAMED_BYTES = 1_000_000_000
MISCOUNTED_BYTES = 64  # some programs count the header among the samples
MOST_CHUNKS = 32  # before the samples
TOO_LONG = f"longer than {MAX_SECONDS // 3600} hours; cut it, or set max_seconds"

Wave = NDArray[np.float32]
Block = tuple[int, Wave]  # a sample rate and mono samples


class UnreadableClip(InputError):
    """This clip cannot be used, though others may."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


@dataclass(frozen=True, slots=True)
class AudioFacts:
    seconds: float  # after the crop
    sha256: str  # of the file
    sound: str  # a hash of the samples after the crop, the same in any lossless format
    silent: bool
    truncated: bool = False  # a WAV that ends, inside the crop, before its header says


def inspect_audio(path: Path, max_seconds: float | None) -> AudioFacts:
    """Decode all of a clip that will be used, in constant memory, or say why it cannot be."""
    sound, count, seconds, silent = hashlib.sha256(), 0, 0.0, True
    for rate, samples in _decode(path, max_seconds):
        if max_seconds is not None:
            samples = samples[: math.ceil(max_seconds * rate) - count]
        sound.update(samples.tobytes())
        count += len(samples)
        seconds = count / rate
        silent = silent and not samples.any()
    _check_length(path, seconds)
    truncated = seconds < (max_seconds or math.inf) and _is_truncated_wav(path)
    return AudioFacts(seconds, sha256_file(path), sound.hexdigest(), silent, truncated)


def load_audio(path: Path, rate: int, max_seconds: float | None = None) -> Wave:
    """Return a file's first `max_seconds` as mono samples at `rate`."""
    wave = resample(_decode(path, max_seconds), rate, max_seconds)
    _check_length(path, len(wave) / rate)
    return wave


def resample(blocks: Iterable[Block], rate: int, max_seconds: float | None) -> Wave:
    """Join blocks at `rate`, and crop."""
    pieces = [np.zeros(0, np.float32)]
    stream = None
    for source_rate, samples in blocks:
        if source_rate != rate:
            stream = stream or soxr.ResampleStream(source_rate, rate, 1)
            samples = stream.resample_chunk(samples)
        pieces.append(samples)
    if stream:
        pieces.append(stream.resample_chunk(pieces[0], last=True))
    return np.concatenate(pieces)[: None if max_seconds is None else round(max_seconds * rate)]


def _is_truncated_wav(path: Path) -> bool:
    """FFmpeg reads such a file to its end without a word, and hides the size that it states."""
    with open(path, "rb") as file:
        head = file.read(12)
        for _ in range(MOST_CHUNKS if (head[:4], head[8:]) == (b"RIFF", b"WAVE") else 0):
            name, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
            if name == b"data":
                present = os.fstat(file.fileno()).st_size - file.tell()
                return present + MISCOUNTED_BYTES < size < STREAMED_BYTES
            file.seek(size + size % 2, os.SEEK_CUR)
    return False


def _check_length(path: Path, seconds: float) -> None:
    if seconds == 0:
        raise UnreadableClip(path, "holds no samples")
    if seconds < MIN_SECONDS:
        raise UnreadableClip(path, f"shorter than {MIN_SECONDS * 1000:g} ms")


def _decode(path: Path, max_seconds: float | None) -> Iterator[Block]:
    """Read a little past the crop. Checking and loading read alike, so they fail alike."""
    reach = math.inf if max_seconds is None else max_seconds + RESAMPLER_REACH
    count = 0
    try:
        for rate, samples in _blocks(path, whole=max_seconds is None):
            samples = samples[: math.ceil(min(reach * rate - count, len(samples)))]
            count += len(samples)
            if not np.isfinite(samples).all():
                raise UnreadableClip(path, "holds NaN or infinite samples")
            if max_seconds is None and count > MAX_SECONDS * rate:
                raise UnreadableClip(path, TOO_LONG)
            yield rate, samples
            if count >= reach * rate:
                return
    except InputError:
        raise
    except FileNotFoundError as error:
        raise UnreadableClip(path, "file not found") from error
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableClip(path, f"cannot be decoded ({cause})") from error


def _blocks(path: Path, whole: bool) -> Iterator[Block]:
    with open(path, "rb") as file:
        head = file.read(len(LFS_POINTER))
    if not head:
        raise UnreadableClip(path, "empty file")
    if head == LFS_POINTER:
        raise InputError(
            f"{path} is a Git LFS pointer, not audio. Install git-lfs, then run "
            "'git lfs install && git lfs pull' in that repository."
        )
    # FFmpeg searches a WAV for compressed audio posing as PCM. Past the first packet, that takes
    # longer than decoding a short clip does.
    options = {"max_probe_packets": "1"} if head[8:12] == b"WAVE" else {}
    # An absolute path keeps FFmpeg from reading a name such as "a:b.wav" as a protocol.
    with av.open(
        str(path.absolute()), container_options=options, metadata_errors="ignore"
    ) as container:
        if not container.streams.audio:
            raise UnreadableClip(path, "has no audio stream")
        stated = 0 if container.format.name in GUESSED_LENGTH else container.duration or 0
        if whole and stated > MAX_SECONDS * av.time_base:
            raise UnreadableClip(path, TOO_LONG)
        # Only the sample format changes here. FFmpeg's own downmix would weight the channels.
        # By default it starts threads for each file, which takes longer than a short clip does.
        to_float = av.AudioResampler(format="flt", frame_size=BLOCK_SAMPLES, threads=1)
        for frame in chain(container.decode(audio=0), [None]):
            for block in to_float.resample(frame):
                channels = block.to_ndarray().reshape(block.samples, -1)
                yield block.sample_rate, mix_down(channels)


def mix_down(channels: NDArray) -> Wave:
    """Average (samples, channels) to mono. A sum of columns is far faster than `mean`."""
    return np.asarray(sum(channels.T) / np.float32(channels.shape[1]), np.float32)

"""From a file to blocks of samples. Like the ffmpeg command, this reads on past what is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from mmap import MAP_PRIVATE, PROT_READ, mmap
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from atlas.audio import headers
from atlas.errors import InputError
from atlas.files import LFS_POINTER, refuse_lfs_pointer
from atlas.limits import MAX_SECONDS

BLOCK_SAMPLES = 1 << 16
TOO_LONG = f"longer than {MAX_SECONDS // 3600} hours; cut it, or set max_seconds"
GUESSED_LENGTH = ("mp3", "aac")  # FFmpeg may estimate their length from the first bit rate
# The formats whose length FFmpeg reads from the file, by the first of their names.
STATED_LENGTH = ("flac", "ogg", "mov", "matroska", "aiff", "au", "nistsphere", "wv", "ape")
SLACK_SECONDS = 0.1  # codecs add and trim about this much at the ends
MOST_FAILED_READS = 100  # in a row
FEWEST_IN_A_ROW = 5  # good packets, among mostly bad ones; random bytes decode now and then

Channels = tuple[int, NDArray[np.float32]]  # a sample rate and (samples, channels)


class UnreadableClip(InputError):
    """This clip cannot be used, though others may."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


@dataclass
class Decoding:
    """What the decoder met, as far as it was asked to read."""

    codec: str = ""
    seconds: float = 0  # of the whole file, or 0 if it does not say
    streams: int = 1  # of audio
    rearranged: bool = False  # this is not simply the first stream, as one open of it gives it
    truncated: bool = False
    lost: float = 0  # seconds that were passed over
    gaps: float = 0  # seconds by which the file's own times have run ahead of its samples


@contextmanager
def explained(clip: object) -> Iterator[None]:
    """Give a failure to open or decode a clip as the reason to skip it."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise UnreadableClip(str(clip), "file not found") from error
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableClip(str(clip), f"cannot be decoded ({cause})") from error


def decode(path: Path, met: Decoding, whole: bool) -> Iterator[Channels]:
    """whole: whether all of it is wanted, so that a file past the limit is refused unread."""
    with open(path, "rb") as file:
        head = file.read(len(LFS_POINTER))
        if not head:
            raise UnreadableClip(path, "empty file")
        refuse_lfs_pointer(path, head, "audio")
        with mmap(file.fileno(), 0, MAP_PRIVATE, PROT_READ) as data:
            size, parts = len(data), headers.parts(data, path.suffix.lower() == ".flac")
            cut_short, unlisted = headers.is_cut_short(data), headers.unlisted_bytes(data)
            counted = head.startswith((b"RF64", b"BW64")) or headers.counts_its_frames(data)
    # FFmpeg searches a WAV for compressed audio posing as PCM. Past the first packet, that takes
    # longer than decoding a short clip does.
    options = {"max_probe_packets": "1"} if head[8:12] == b"WAVE" else {}
    for number, (start, end) in enumerate(parts):
        # An absolute path keeps FFmpeg from reading a name such as "a:b.wav" as a protocol.
        name = str(path.absolute())
        name = name if end - start == size else f"subfile,,start,{start},end,{end},,:{name}"
        try:
            container = av.open(name, container_options=options, metadata_errors="ignore")
        except av.FFmpegError:
            if not number:
                raise
            met.truncated = True
            continue
        with container:
            stream = _chosen_stream(path, container, met)
            met.rearranged |= number > 0
            seconds, stated = _length(container, stream, counted)
            met.seconds, kind = met.seconds + seconds, container.format.name
            if whole and seconds > MAX_SECONDS and kind not in GUESSED_LENGTH:
                raise UnreadableClip(path, TOO_LONG)
            read, lost = 0.0, met.lost
            for rate, channels in _as_floats(_timed(_frames(container, stream, met), met)):
                read += len(channels) / rate
                yield rate, channels
            missing = seconds - read if seconds - read > min(SLACK_SECONDS, seconds / 4) else 0
            # An Ogg's length is that of its last page, so what is missing lies before that.
            if kind == "ogg" or met.lost > lost:
                if stated or (missing and kind not in GUESSED_LENGTH):
                    met.lost = lost + missing
            elif stated and missing:
                met.truncated = True
            met.lost += _worth(unlisted, stream)
    met.truncated |= cut_short


def _chosen_stream(path: Path, container: InputContainer, met: Decoding) -> av.AudioStream:
    """Choose as the ffmpeg command does: a default stream, then the most channels."""
    streams = container.streams.audio
    known = [stream for stream in streams if stream.codec_context]
    if not known:
        raise UnreadableClip(
            path, "cannot be decoded (unknown codec)" if streams else "has no audio stream"
        )
    stream = max(known, key=lambda s: (av.stream.Disposition.default in s.disposition, s.channels))
    met.codec = met.codec or stream.codec_context.codec.canonical_name
    met.streams = max(met.streams, len(streams))
    met.rearranged |= stream is not streams[0]
    return stream


def _length(container: InputContainer, stream: av.AudioStream, counted: bool) -> tuple[float, bool]:
    """Return the stream's seconds, or 0, and whether the file states them."""
    kind, seconds = container.format.name.split(",")[0], 0.0
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
        # A recording of a broadcast starts late. FFmpeg allows for that only in Vorbis.
        if kind == "ogg" and stream.codec_context.name != "vorbis":
            seconds = max(0, seconds - float(max(0, stream.start_time or 0) * stream.time_base))
    elif len(container.streams) == 1 and container.duration:  # else it may be that of a video
        seconds = (container.duration - max(0, container.start_time or 0)) / av.time_base
    size = seconds * (stream.bit_rate or 0) / 8
    if kind in ("aiff", "au") and size > max(headers.STREAMED_BYTES, container.size or 0):
        return 0, False
    return seconds, counted or kind in STATED_LENGTH


def _frames(
    container: InputContainer, stream: av.AudioStream, met: Decoding
) -> Iterator[av.AudioFrame]:
    good, bad, good_bytes, failed_reads, failure = 0, 0, 0, 0, None
    passed: list[av.Packet] = []  # since the last good one
    before = longest = 0  # the good ones before the last bad one, and the most in a row
    while failed_reads < MOST_FAILED_READS:
        try:
            for packet in container.demux(stream):  # the last is empty, and drains the decoder
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    passed.append(packet)
                    bad, failure = bad + 1, error
                    before, longest = good, max(longest, good - before)
                    continue
                if frames:
                    good, good_bytes, failed_reads = good + 1, good_bytes + packet.size, 0
                    if passed:
                        met.lost += _sound_in(passed, stream)
                        passed = []
                    yield from frames
            break
        except av.FFmpegError as error:
            failed_reads, failure = failed_reads + 1, error
    else:
        met.truncated = True
    if failure and (bad > good or not good) and max(longest, good - before) < FEWEST_IN_A_ROW:
        raise failure
    if met.lost and container.format.name == "aac":  # its reader drops damaged bytes unseen
        met.lost = _worth((container.size or good_bytes) - good_bytes, stream)


def _timed(frames: Iterator[av.AudioFrame], met: Decoding) -> Iterator[av.AudioFrame]:
    """The readers of FLAC and Ogg drop damaged bytes unseen, and only the times show where."""
    due: float | None = None
    for frame in frames:
        if (time := frame.time) is not None:
            met.gaps += 0 if due is None else time - due
            due = time
        if due is not None:
            due += frame.samples / frame.rate
        yield frame


def _sound_in(packets: list[av.Packet], stream: av.AudioStream) -> float:
    """Estimate the seconds in a run of bad packets."""
    if headers.is_tag(bytes(packets[0]).lstrip(b"\0")):  # as between joined files
        return 0
    size = sum(packet.size for packet in packets)
    timed = sum(packet.duration or 0 for packet in packets) * (stream.time_base or 0)
    return _worth(size, stream) or float(timed)


def _worth(size: int, stream: av.AudioStream) -> float:
    return 8 * size / stream.bit_rate if size and stream.bit_rate else 0


def _as_floats(frames: Iterator[av.AudioFrame]) -> Iterator[Channels]:
    """Only the sample format changes here. FFmpeg's own downmix would weight the channels."""
    for (rate, *_), run in groupby(frames, lambda f: (f.rate, f.layout.name, f.format.name)):
        # By default it starts threads for each file, which takes longer than a short clip does.
        to_float = av.AudioResampler(format="flt", threads=1)
        for joined in chain(_joined(run), [None]):
            for block in to_float.resample(joined):
                yield rate, block.to_ndarray().reshape(block.samples, -1).view(np.float32)


def _joined(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Converting each of a codec's small frames would take longer than decoding it."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # else the queue refuses a gap
        queue.write(frame)
        while block := queue.read(BLOCK_SAMPLES):
            yield block
    if rest := queue.read():
        yield rest

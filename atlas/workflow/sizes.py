"""Roughly how large an encoder and a corpus are, before either is read. No result depends on it."""

from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from atlas.config import EncoderConfig
from atlas.corpora.listing import Listing
from atlas.encoders.checkpoints import final_layer, model_config
from atlas.encoders.presets import FINAL_LAYERS, PRESETS
from atlas.errors import InputError, RunError

SAMPLED_CLIPS = 32
WHISPER_SECONDS = 30
WIDTHS = {
    **dict.fromkeys(PRESETS.values(), 768),
    **{PRESETS[name]: 1024 for name in ("wav2vec2-large", "wavlm-large")},
    PRESETS["whisper-tiny"]: 384,
    PRESETS["whisper-base"]: 512,
    PRESETS["whisper-large-v3"]: 1280,
}


@dataclass(frozen=True)
class Shape:
    """The defaults stand for an encoder whose config does not say."""

    blocks: int = 12
    width: int = 768
    padded: bool = False  # whether a clip costs a whole window of Whisper's

    @property
    def parameters(self) -> int:
        return 12 * self.blocks * self.width**2 + 10_000_000  # the blocks, and what is below them


@dataclass(frozen=True)
class Size:
    clips: int
    transcribed: int
    seconds: float  # of a clip, on average

    def work_seconds(self, shape: Shape) -> float:
        """Return how much audio the encoder runs for a clip."""
        return max(self.seconds, WHISPER_SECONDS) if shape.padded else self.seconds


def shape_of(encoder: EncoderConfig) -> Shape:
    source = encoder.checkpoint
    padded = encoder.whisper_window == "padded" and not encoder.adapter
    if source in WIDTHS:
        return Shape(FINAL_LAYERS[source], WIDTHS[source], padded and "whisper" in source)
    with suppress(InputError, RunError):  # the job that fetches it gives the cause
        blocks = final_layer(source, encoder.revision)
        config = model_config(source, encoder.revision)
        widths = map(config.get, ("d_model", "hidden_size"))
        width = next((n for n in widths if isinstance(n, int) and n > 0), Shape.width)
        return Shape(blocks, width, padded and config.get("model_type") == "whisper")
    return Shape()


def size_of(listing: Listing) -> Size:
    """The length comes from the headers of a few evenly spaced clips."""
    import av

    entries, lengths = listing.entries, []
    for entry in entries[:: len(entries) // SAMPLED_CLIPS + 1]:
        if not entry.path.is_file():
            continue
        path = str(entry.path.absolute())
        with suppress(av.FFmpegError, OSError), av.open(path, metadata_errors="ignore") as file:
            lengths.append((file.duration or 0) / av.time_base)
    lengths = [min(seconds, listing.max_seconds or seconds) for seconds in lengths if seconds > 0]
    spoken = listing.task == "transcribe"
    transcribed = sum(bool(entry.transcript) for entry in entries) if spoken else 0
    return Size(len(entries), transcribed, fmean(lengths or [10.0]))

"""Which adapter reads which kind of checkpoint. Adapters import torch, so they load on use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atlas.encoders.base import Encoder

WAVEFORM = "atlas.encoders.waveform:WaveformEncoder"
CLAP = "atlas.encoders.clap:ClapEncoder"

# By `model_type` in the checkpoint's config.json.
ADAPTERS = {
    "whisper": "atlas.encoders.whisper:WhisperEncoder",
    "clap": CLAP,
    "clap_audio_model": CLAP,
    "hubert": WAVEFORM,
    "wavlm": WAVEFORM,
    "unispeech-sat": WAVEFORM,
    "wav2vec2": WAVEFORM,
    "data2vec-audio": WAVEFORM,
}


def adapter(family: str) -> "type[Encoder]":
    module, name = ADAPTERS[family].split(":")
    return getattr(import_module(module), name)

"""Checkpoints with random weights, which cost what trained ones do and need no download."""

from pathlib import Path
from typing import Any

import torch
import transformers


def save_wav2vec2(folder: Path, **changes: Any) -> Path:
    """Without changes, it has the size of wav2vec2-base."""
    torch.manual_seed(0)
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**changes)).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def save_whisper_small(folder: Path) -> Path:
    torch.manual_seed(0)
    sides = {"encoder_layers": 12, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
    sides |= {"decoder_layers": 1, "decoder_attention_heads": 12}  # the decoder is never read
    config = transformers.WhisperConfig(d_model=768, **sides)
    transformers.WhisperModel(config).save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return folder


def save_clap(folder: Path) -> Path:
    """The audio side, at the size of clap-htsat."""
    torch.manual_seed(0)
    transformers.ClapAudioModel(transformers.ClapAudioConfig()).save_pretrained(folder)
    transformers.ClapFeatureExtractor(truncation="rand_trunc").save_pretrained(folder)
    return folder

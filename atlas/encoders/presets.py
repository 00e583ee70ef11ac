"""What can be known of an encoder from its name alone."""

import os
import re

from atlas.files import local_path

PRESETS = {
    "whisper-tiny": "openai/whisper-tiny",
    "whisper-base": "openai/whisper-base",
    "whisper-small": "openai/whisper-small",
    "whisper-large-v3": "openai/whisper-large-v3",
    "clap-htsat": "laion/clap-htsat-unfused",
    "clap-htsat-fused": "laion/clap-htsat-fused",
    "hubert-base": "facebook/hubert-base-ls960",
    "wavlm-base": "microsoft/wavlm-base",
    "wavlm-large": "microsoft/wavlm-large",
    "unispeech-sat-base": "microsoft/unispeech-sat-base",
    "wav2vec2-base": "facebook/wav2vec2-base",
    "wav2vec2-base-960h": "facebook/wav2vec2-base-960h",
    "wav2vec2-large": "facebook/wav2vec2-large",
    "data2vec-audio-base": "facebook/data2vec-audio-base",
}
# The last layer of each, for planning without the network.
FINAL_LAYERS = {
    **dict.fromkeys(PRESETS.values(), 12),
    **{PRESETS[name]: 4 for name in ("whisper-tiny", "clap-htsat", "clap-htsat-fused")},
    **{PRESETS[name]: 24 for name in ("wav2vec2-large", "wavlm-large")},
    PRESETS["whisper-base"]: 6,
    PRESETS["whisper-large-v3"]: 32,
}
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def locate(checkpoint: str) -> str:
    """Return a preset's Hugging Face id, a folder's absolute path, or else the text itself."""
    if checkpoint in PRESETS:
        return PRESETS[checkpoint]
    path = local_path(checkpoint)
    return os.path.abspath(path) if os.path.exists(path) else checkpoint

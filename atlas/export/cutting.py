"""Cutting a checkpoint into a smaller one of the same transformers class.

The cut gives its layer to plain transformers, and to the family's adapter. An adapter that stops
at that layer runs neither a spare block nor the final LayerNorm, which follows the spare.
"""

import shutil
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from atlas.encoders.clap import load_clap
from atlas.encoders.families import ADAPTERS, CLAP, WAVEFORM
from atlas.encoders.waveform import WINDOW_SECONDS, has_final_norm, load_waveform
from atlas.encoders.whisper import load_whisper
from atlas.files import Json

# Where the config came from, and code of the checkpoint's own.
NOT_SHIPPED = ("_name_or_path", "auto_map", "custom_pipelines", "transformers_weights")
# WhisperModel cannot be built without a decoder, so it gets the smallest one.
NO_DECODER = {
    "decoder_layers": 0,
    "vocab_size": 1,
    "max_target_positions": 1,
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0),
    **dict.fromkeys(["suppress_tokens", "begin_suppress_tokens", "forced_decoder_ids"]),
}
LAST_STATE = "last_hidden_state"


@dataclass(frozen=True)
class Plan:
    model: Any  # the whole one
    preprocessor: Any
    window_samples: int
    changes: Json  # to its config
    read: str  # the attribute of transformers' output that is the layer
    spare_block: bool = False
    unused: tuple[str, ...] = ()  # prefixes of weights that the class needs, and the layer does not


def cut_checkpoint(source: Path, family: str, layer: int, folder: Path) -> Json:
    """Save the cut in `folder`, and return what a reader must know of it."""
    planner = {WAVEFORM: _plan_waveform, CLAP: _plan_clap}.get(ADAPTERS[family], _plan_whisper)
    plan = planner(source, layer)
    model_class = type(plan.model)
    config = deepcopy(plan.model.config)
    config.update({**plan.changes, "architectures": [model_class.__name__], "dtype": "float32"})
    with torch.device("meta"):
        shapes = model_class(deepcopy(config)).state_dict()
    whole = plan.model.state_dict()
    weights = {
        name: torch.full(like.shape, float(name.endswith("norm.weight")), dtype=like.dtype)
        if name.startswith(plan.unused)
        else whole[name].contiguous()
        for name, like in shapes.items()
    }
    for part in (config, plan.preprocessor):
        for key in NOT_SHIPPED:
            vars(part).pop(key, None)
        part.save_pretrained(folder)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    shutil.copymode(folder / "config.json", folder / "model.safetensors")  # else only we can read
    return {
        "class": model_class.__name__,
        "read": plan.read,
        "spare_block": plan.spare_block,
        "sample_rate": plan.preprocessor.sampling_rate,
        "window_samples": plan.window_samples,
        "weights": sum(tensor.numel() for tensor in weights.values()),
    }


def _plan_waveform(source: Path, layer: int) -> Plan:
    model, preprocessor = load_waveform(source)
    spare = has_final_norm(model) and layer < model.config.num_hidden_layers
    changes = {"num_hidden_layers": layer + spare}
    if getattr(model.config, "add_adapter", False):  # it would shorten last_hidden_state
        changes["add_adapter"] = False
    window = WINDOW_SECONDS * preprocessor.sampling_rate
    read = _state(layer) if spare else LAST_STATE
    # Only training reads the mask's vector, and a checkpoint may lack it.
    return Plan(model, preprocessor, window, changes, read, spare, ("masked_spec_embed",))


def _plan_whisper(source: Path, layer: int) -> Plan:
    model, preprocessor = load_whisper(source)
    spare = layer < model.config.encoder_layers
    changes = {**NO_DECODER, "encoder_layers": layer + spare}
    read = _state(layer) if spare else LAST_STATE
    return Plan(model, preprocessor, preprocessor.n_samples, changes, read, spare, ("decoder.",))


def _plan_clap(source: Path, layer: int) -> Plan:
    model, preprocessor = load_clap(source)
    config, window = model.config, int(preprocessor.nb_max_samples)
    if layer == len(config.depths):
        return Plan(model, preprocessor, window, {}, _state(layer))
    # The last stage merges no patches, so a stage of no blocks follows the one that is read.
    changes = {
        "depths": [*config.depths[:layer], 0],
        "num_attention_heads": list(config.num_attention_heads[: layer + 1]),
        "num_hidden_layers": layer + 1,
        "hidden_size": config.patch_embeds_hidden_size * 2**layer,
    }
    unused = ("audio_encoder.norm.",)
    return Plan(model, preprocessor, window, changes, _state(layer), unused=unused)


def _state(layer: int) -> str:
    return f"hidden_states[{layer}]"

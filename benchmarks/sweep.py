"""Try the generic adapter on every audio model type of the installed transformers.

    python -m benchmarks.sweep [MODEL_TYPE ...]

Each type's audio tower is shrunk, and saved with random weights under the whole model's config.
The tower that was saved is the oracle. It prints a table of the results, and a line for each
type on standard error.
"""

import inspect
import re
import sys
import warnings
from collections import defaultdict
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.auto.configuration_auto import model_type_to_module_name
from transformers.models.auto.feature_extraction_auto import FEATURE_EXTRACTOR_MAPPING_NAMES

from atlas import InputError
from atlas.encoders.checkpoints import fetch_checkpoint, final_layer
from atlas.encoders.families import MODEL_TYPES, family_named
from atlas.encoders.families.generic.encoder import GenericEncoder
from atlas.encoders.families.generic.tower import Unreadable, tower_path
from atlas.encoders.loading import quiet
from atlas.export.cutting import cut_checkpoint
from atlas.export.manifest import ExportSettings, Manifest
from atlas.export.recipe import recipe

SHALLOW = {r"^(\w*num_hidden|\w*encoder|num)_layers$|^num_blocks$": 3}
NARROW = {
    r"^(hidden_size|d_model|hidden_dim|codebook_dim|upsample_groups)$": 64,
    r"intermediate_size|ffn_dim|_out_channel$|^downsample_hidden_size$": 64,
    r"conv_channels$|^conv_dim$|^num_filters$|^(en|de)coder_hidden_size$": 16,
    r"(attention|key_value|num)_heads$": 2,
    r"^head_dim$|^dim_head$": 32,
}
MOST_WEIGHTS = 200e6
# Audio types for which transformers names no feature extractor, and the one that they take.
EXTRACTORS = dict(FEATURE_EXTRACTOR_MAPPING_NAMES) | {
    "gemma3n_audio": "Gemma3nAudioFeatureExtractor",
    "moonshine_streaming": "Wav2Vec2FeatureExtractor",
    "musicflamingo": "WhisperFeatureExtractor",
    "wav2vec2-bert": "SeamlessM4TFeatureExtractor",  # as its published checkpoints have
}
NOT_AUDIO = ("weathernext2",)
# What some default configs lack.
CONFIGS: dict[str, dict[str, Any]] = {
    **{kind: {"audio_config": {}} for kind in ("embedding_gemma2", "gemma4", "gemma4_unified")},
    "qwen3_omni_moe": {"enable_audio_output": False},
    "moonshine_streaming": {"num_key_value_heads": 8},
}
EXTRACTOR_SETTINGS: dict[str, dict[str, Any]] = {"nemotron3_diarization": {"feature_size": 128}}


def shrink(config: Any, limits: dict[str, int]) -> None:
    for key, value in list(vars(config).items()):
        most = [n for pattern, n in limits.items() if re.search(pattern, key)]
        if isinstance(value, transformers.PreTrainedConfig):
            shrink(value, limits)
        elif most and type(value) is int:
            setattr(config, key, min(value, *most))
        elif most and key == "conv_dim":
            setattr(config, key, [min(item, *most) for item in value])
        elif SHALLOW.keys() <= limits.keys() and key == "layer_types" and value:
            setattr(config, key, value[:3])


def save(kind: str, limits: dict[str, int], folder: Path) -> Any:
    """Save the whole model's config with only its audio tower's weights, and return the tower."""
    config_class = transformers.CONFIG_MAPPING[kind]
    config = config_class(**CONFIGS.get(kind, {}))
    if getattr(config, "vocab_size", 0) is None:
        config.vocab_size = 32
    home = getattr(transformers.models, model_type_to_module_name(kind))
    classes = [getattr(home, name) for name in dir(home) if re.search("For[A-Z]|Model$", name)]
    classes = [c for c in classes if getattr(c, "config_class", None) is config_class]
    classes = [c for c in classes if not re.search("PreTrained|TextToUnit", c.__name__)]
    classes.sort(key=lambda c: not c.__name__.endswith(("ConditionalGeneration", "CTC")))
    model_class = classes[0] if classes else transformers.MODEL_MAPPING[config_class]
    with torch.device("meta"):
        path = tower_path(model := model_class(config))
        shrink((outline := model.get_submodule(path)).config, limits)
        if (outline := type(outline)(outline.config)).num_parameters() > MOST_WEIGHTS:
            raise ValueError("it stays too large")
    torch.manual_seed(0)
    tower = type(outline)(outline.config).eval().requires_grad_(False)
    for weight in tower.parameters():  # a fresh model's branches can be too faint to matter
        if weight.ndim > 1 and weight[0].numel() > 1:
            weight.normal_(std=weight[0].numel() ** -0.5)
    if path:
        model.set_submodule(path, tower)
        weights = {f"{path}.{name}": x for name, x in tower.state_dict().items()}
        transformers.PreTrainedModel.save_pretrained(model, folder, state_dict=weights)
    else:
        tower.save_pretrained(folder)
    transformers.AutoConfig.from_pretrained(folder)  # its parts still agree
    extractor_class, settings = getattr(transformers, EXTRACTORS[kind]), {}
    if "num_mel_bins" not in inspect.signature(extractor_class).parameters:
        settings["feature_size"] = getattr(tower.config, "num_mel_bins", None)
    settings["sampling_rate"] = getattr(tower.config, "sampling_rate", None)
    settings = {key: value for key, value in settings.items() if value}
    extractor_class(**settings | EXTRACTOR_SETTINGS.get(kind, {})).save_pretrained(folder)
    return tower


def judge(kind: str) -> tuple[str, str]:
    """Return the type's row in the table, and its details. A fault may come of the shrinking."""
    for limits in (SHALLOW | NARROW, NARROW, SHALLOW):
        with TemporaryDirectory() as folder:
            row, details = attempt(kind, limits, Path(folder))
        if not row.startswith(("Not tried: no small", "Refused: a trial")):
            break
    return row, details


def attempt(kind: str, limits: dict[str, int], folder: Path) -> tuple[str, str]:
    try:
        tower = save(kind, limits, folder)
    except Unreadable as error:
        return f"Refused: {error}", ""
    except ImportError as error:
        return "Not tried: it needs a library that is not installed", str(error).strip()[:100]
    except Exception as error:
        return "Not tried: no small checkpoint could be built", repr(error)[:300]
    try:
        checkpoint = fetch_checkpoint(str(folder))
        encoder = checkpoint.load(torch.device("cpu"), torch.float32)
    except InputError as error:
        reason = str(error).partition("cannot be read: ")[2] or str(error)
        return f"Refused: {re.split(r'[.,:]| [(]', reason)[0]}", reason
    assert isinstance(encoder, GenericEncoder)
    wave = encoder.noise(encoder.sample_rate * 7 // 10, seed=5)
    layers = [frames.values for frames in encoder.layers([encoder.prepare(wave)])]
    compare(tower, encoder, wave, layers)
    cut = export(checkpoint, folder, wave, encoder.sample_rate, layers[1])
    notes = ["Works"]
    notes += ["no frame times"] if encoder.frames_refusal() else []
    notes += [] if cut else ["exported whole"]
    assert final_layer(str(folder), built_in=True) == len(layers) - 1, (
        "planning finds another depth"
    )
    details = (
        f"{type(encoder.model).__name__} {encoder.names[0]}, {len(encoder.names)} blocks, "
        f"{encoder.window_samples / encoder.sample_rate:g} s, {encoder.feed.code()[1]}, "
        f"{encoder.frames_refusal() or encoder.steps}"
    )
    return "; ".join(notes), details


def compare(tower: Any, encoder: GenericEncoder, wave: Any, layers: list[torch.Tensor]) -> None:
    """Run the tower that was saved, and compare each block's output."""
    outputs: list[Any] = []

    def keep(block: Any, given: Any, out: Any) -> None:
        outputs.append((out if torch.is_tensor(out) else out[0]).clone())
        if len(outputs) == len(encoder.names):
            raise EOFError  # what follows the blocks may not fit their shrunk width

    with ExitStack() as hooks, suppress(EOFError):
        for name in encoder.names:
            hooks.enter_context(tower.get_submodule(name).register_forward_hook(keep))
        encoder.feed.run(tower, encoder.inputs(wave))
    for found, plain, axis in zip(layers[1:], outputs, encoder.axes[1:], strict=True):
        expected = plain.movedim(axis, -1).flatten(0, -2)[: len(found)]
        assert (found - expected).norm() <= 1e-4 * expected.norm(), "differs from transformers"


def export(checkpoint: Any, folder: Path, wave: Any, rate: int, expected: torch.Tensor) -> bool:
    """Cut at layer 1, run the model card's code, and return whether blocks were left out."""
    (cut := folder / "cut").mkdir()
    model, _ = cut_checkpoint(folder, checkpoint.family, 1, [1], cut)
    settings = ExportSettings.model_construct(max_seconds=None)
    made: dict[str, Any] = {"model": model, "layer": 1, "checkpoint": checkpoint}
    manifest, names = Manifest.model_construct(settings=settings, **made), dict[str, Any]()
    with chdir(cut):
        exec(recipe(family_named(checkpoint.family), manifest, None), names)
    found, mean = names["embed"](wave, rate), expected.mean(dim=0).numpy()
    assert np.linalg.norm(found - mean) <= 1e-4 * np.linalg.norm(mean), "the card's code differs"
    return bool(model.cut)


def main() -> None:
    rows = defaultdict(list)
    warnings.simplefilter("ignore")
    for kind in sys.argv[1:] or sorted(set(EXTRACTORS).difference(MODEL_TYPES, NOT_AUDIO)):
        with quiet():
            try:
                row, details = judge(kind)
            except Exception as error:
                row, details = "FAULT", repr(error)[:600]
        print(f"{kind}: {row}. {details}", file=sys.stderr, flush=True)
        rows[row].append(f"`{kind}`")
    print("| Result | `model_type` |\n|---|---|")
    for row in sorted(rows, key=lambda row: (not row.startswith("Works"), row[0] == "N", row)):
        print(f"| {row} | {', '.join(rows[row])} |")


if __name__ == "__main__":
    main()

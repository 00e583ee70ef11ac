"""What `pipeline("audio-classification", MODEL_DIR)` finds: the plain probe, or else an error.

transformers' head weighs the hidden states, projects each frame, takes the mean, and classifies.
All of that is linear, so the probe is the projector, and the classifier is the identity.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from atlas.encoders.comparing import read_layers, synthetic_sounds
from atlas.encoders.cuts import LAST_STATE
from atlas.encoders.families import family_named
from atlas.encoders.hardware import exact_float32, inference
from atlas.encoders.loading import load_preprocessor, quiet
from atlas.export.linear import Linear
from atlas.export.manifest import Manifest
from atlas.files import Json, publish
from atlas.tasks import TASKS
from atlas.tasks.head import Head

CPU = torch.device("cpu")
PROBLEMS = {
    "softmax": "single_label_classification",
    "sigmoid": "multi_label_classification",
    "none": "regression",
}
UNREAD = -1e4  # the weight of another hidden state, whose softmax is exactly 0
# The pipeline looks for a model class of this name, and so stops with these words before it makes
# up a head. Nothing else reads the key, so the folder can still be loaded and fine-tuned.
REFUSAL = (
    "This export has no audio-classification head, and would answer at random. Use the code in its "
    "README.md. If you have since trained a head, delete custom_pipelines from config.json."
)


def add_classifier(folder: Path, export: Manifest, plain: Head | None) -> bool:
    """Give the cut in `folder` the probe as transformers' head. Return whether it can take it."""
    config = json.loads((file := folder / "config.json").read_bytes())
    probe = plain.linear() if plain and not TASKS[export.task].reads_frames else None
    head = _head(folder, export, probe, config) if probe else None
    if head:
        changes, weights = head
        with publish(saved := folder / "model.safetensors") as draft:
            save_file(load_file(saved) | weights, draft, metadata={"format": "pt"})
            shutil.copymode(file, draft)
    else:
        changes = {"custom_pipelines": {"audio-classification": {"impl": "", "pt": [REFUSAL]}}}
    file.write_text(json.dumps(config | changes, indent=2) + "\n")
    return bool(head)


def _head(
    folder: Path, export: Manifest, probe: Linear, config: Json
) -> tuple[Json, dict[str, Tensor]] | None:
    """Return the changes to the config and the weights to add, if they give the probe's answers."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING_NAMES

    family = family_named(export.checkpoint.family)
    pools = family.classifier_pools(export.settings.options)
    if pools is False or config["model_type"] not in MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING_NAMES:
        return None
    names, weight = list(map(str, probe.names)), probe.weight / probe.scale
    arrays = {
        "projector.weight": weight,
        "projector.bias": probe.bias - weight @ probe.mean,
        "classifier.weight": np.eye(len(names)),
        "classifier.bias": np.zeros(len(names)),
    }
    if weighted := export.model.read != LAST_STATE:
        states = np.arange((family.depth(config) or 0) + 1)
        arrays["layer_weights"] = np.where(states == export.layer, 0, UNREAD)
    weights = {
        name: torch.tensor(x, dtype=torch.float32).contiguous() for name, x in arrays.items()
    }
    changes = {
        "id2label": dict(enumerate(names)),
        "label2id": {name: number for number, name in enumerate(names)},
        "problem_type": PROBLEMS[probe.link],
        "classifier_proj_size": len(names),
        "use_weighted_layer_sum": weighted,
    }
    return (changes, weights) if pools or _agrees(folder, export, probe, changes, weights) else None


def _agrees(
    folder: Path, export: Manifest, probe: Linear, changes: Json, weights: dict[str, Tensor]
) -> bool:
    """Try a model whose head may be built in another way, or read another tensor."""
    from transformers import AutoModelForAudioClassification

    encoder = export.checkpoint.load(CPU, torch.float32, export.settings.options, folder)
    rate, extractor = encoder.sample_rate, load_preprocessor(folder)
    waves = [wave[: encoder.window_samples] for wave in synthetic_sounds(rate)]
    vectors = read_layers(encoder, waves, export.layer)[-1].vectors
    expected = (vectors - probe.mean) / probe.scale @ probe.weight.T + probe.bias
    try:
        with quiet():
            model = AutoModelForAudioClassification.from_pretrained(folder, **changes)
        if model.load_state_dict(weights, strict=False).unexpected_keys:
            return False
        with exact_float32(), inference(CPU):
            inputs = (extractor(x, sampling_rate=rate, return_tensors="pt") for x in waves)
            found = torch.cat([model(**x).logits for x in inputs])
    except (RuntimeError, TypeError, ValueError):
        return False
    return np.allclose(found.numpy(), expected, rtol=1e-4, atol=1e-3)

"""Cutting a checkpoint into a smaller one of the same transformers class.

The cut gives its layer to plain transformers, and to the family's adapter. An adapter that stops
at that layer runs neither a spare block nor the final LayerNorm, which follows the spare.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors.torch import save_file

from atlas.encoders.cuts import LAST_STATE, CutModel, CutPlan
from atlas.encoders.families import family_named
from atlas.errors import InputError
from atlas.export.manifest import CHECKPOINT

NOT_SHIPPED = ("_name_or_path", "custom_pipelines", "transformers_weights")  # of a config
MISFITS = (KeyError, IndexError, ValueError, StrictDataclassError)  # of a config with fewer blocks


def cut_checkpoint(
    source: Path, family: str, layer: int, layers: Sequence[int], folder: Path
) -> tuple[CutModel, list[CutModel]]:
    """Save a cut that gives `layer`, and all `layers` of the head. Return how it gives each."""
    planned, last, own = partial(family_named(family).plan_cut, source), layers[-1], None
    if last > layer and (plan := planned(layer)).read == LAST_STATE:  # see `Manifest.inner`
        own = _cut(plan, source, layer, folder)
        (folder := folder / CHECKPOINT).mkdir()
    model = _cut(plan := planned(last), source, last, folder)
    models = [*(model.model_copy(update=plan.below(n)) for n in layers[:-1]), model]
    return own or models[layers.index(layer)], models


def _cut(plan: CutPlan, source: Path, layer: int, folder: Path) -> CutModel:
    for name in plan.own_files:
        shutil.copyfile(source / name, folder / name)
    if not plan.proves:
        return _save(plan, folder)
    if plan.changes:
        with suppress(*MISFITS):
            model = _save(plan, folder)
            if plan.proves(folder):
                return model.model_copy(update={"cut": True})
    model = _save(replace(plan, changes={}), folder)
    if not plan.proves(folder):
        raise InputError(
            f"{source} cannot be exported: once its encoder is saved alone and loaded again, it "
            f"does not give layer {layer}. An adapter can export it, as docs/adapters.md shows."
        )
    return model.model_copy(update={"cut": False})


def _save(plan: CutPlan, folder: Path) -> CutModel:
    model_class = type(plan.model)
    config = deepcopy(plan.model.config)
    config.update({**plan.changes, "architectures": [model_class.__name__], "dtype": "float32"})
    with torch.device("meta"):
        shapes = model_class(deepcopy(config)).state_dict()
    whole = plan.model.state_dict()
    weights = {
        name: torch.full(like.shape, float(name.endswith("norm.weight")), dtype=like.dtype)
        if name.startswith(plan.unused)
        else whole[name].clone(memory_format=torch.contiguous_format)  # none may share memory
        for name, like in shapes.items()
    }
    for part in (config, plan.preprocessor):
        for key in NOT_SHIPPED if plan.own_files else (*NOT_SHIPPED, "auto_map"):
            vars(part).pop(key, None)
        part.save_pretrained(folder)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    shutil.copymode(folder / "config.json", folder / "model.safetensors")  # else only we can read
    return CutModel(
        class_name=model_class.__name__,
        read=plan.read,
        spare_block=plan.spare_block,
        sample_rate=plan.preprocessor.sampling_rate,
        window_samples=plan.window_samples,
        weights=sum(tensor.numel() for tensor in weights.values()),
        module=plan.module,
        code=plan.code,
        heard=plan.heard,
    )

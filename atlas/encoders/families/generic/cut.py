"""Cutting a generic model, and the model card's code that reads the cut."""

from contextlib import suppress
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig

from atlas.encoders.checkpoints import code_files
from atlas.encoders.cuts import CutPlan
from atlas.encoders.families.generic import Generic
from atlas.encoders.families.generic.encoder import GenericEncoder
from atlas.encoders.family import AUDIO_PARTS
from atlas.encoders.hardware import exact_float32, inference
from atlas.errors import InputError
from atlas.files import Json

CPU = torch.device("cpu")
CODE = """\
wave = np.pad(wave, (0, max(0, {shortest} - len(wave))))  # it takes no less
{inputs}

class Reached(Exception):
    pass

def stop({hook_arguments}):
{state}
    raise Reached(next(x for x in given if torch.is_tensor(x)))

with model.get_submodule({block!r}).{register}:
    try:
        {call}
    except Reached as reached:
        frames = reached.args[0].movedim({axis}, -1).flatten(0, -2)
{result}"""
BEFORE = {
    "hook_arguments": "block, arguments, keywords",
    "state": '    given = [*arguments, keywords.get("hidden_states"), *keywords.values()]',
    "register": "register_forward_pre_hook(stop, with_kwargs=True)",
}
AFTER = {
    "hook_arguments": "block, arguments, output",
    "state": "    given = output.values() if isinstance(output, dict) else output\n"
    "    given = [output] if torch.is_tensor(output) else given",
    "register": "register_forward_hook(stop)",
}
HEARD = """\
# Frames of padding are dropped.
return frames if mask.all() else frames[: int(np.ceil(int(mask.sum()) / {stride}))]"""


def plan_cut(encoder_class: Any, folder: Path, layer: int) -> CutPlan:
    """Keep the blocks up to `layer`, or the first, where the config has a key for their number."""
    whole: GenericEncoder = encoder_class.load(folder, CPU, torch.float32)
    expected, model, heard = _layer(whole, layer), type(whole.model), _heard(whole, layer)

    def proves(cut: Path) -> bool:
        with suppress(InputError):
            again = encoder_class.load(cut, CPU, torch.float32)
            found = _layer(again, layer)
            same = (
                found.shape == expected.shape and (found - expected).norm() <= 1e-5 * found.norm()
            )
            sizes = {(encoder.window_samples, encoder.shortest) for encoder in (again, whole)}
            # A cut that lost the slowest layer would give its frames at another rate.
            return bool(same) and len(sizes) == 1 and heard in (None, _heard(again, layer))
        return False

    def reading(number: int) -> Json:
        block = whole.names[max(0, number - 1)]
        read = f"{block} {'output' if number else 'input'}"
        return {"read": read, "code": _code(whole, number, block), "heard": _heard(whole, number)}

    own = code_files(folder) if whole.trusted else []
    return CutPlan(
        whole.model,
        whole.extractor,
        whole.window_samples,
        _shallower(whole.model.config, len(whole.names), max(1, layer)),
        **reading(layer),
        module=model.__module__ if model.__module__.startswith("transformers.models.") else None,
        own_files=[file.name for file in own if file.parent == folder],
        proves=proves,
        below=reading,
    )


def _layer(encoder: GenericEncoder, layer: int) -> torch.Tensor:
    with exact_float32(), inference(CPU):
        layers = encoder.layers([encoder.prepare(encoder.probe[: len(encoder.probe) // 3])])
        return torch.cat([torch.zeros(0), *(x.values for x in islice(layers, layer, layer + 1))])


def _shallower(config: Any, depth: int, kept: int) -> dict[str, Any]:
    """Return the changes to a config, if it states the depth."""
    for name in AUDIO_PARTS:
        if isinstance(part := deepcopy(vars(config).get(name)), PreTrainedConfig):
            part.update(changes := _shallower(part, depth, kept))
            return changes and {name: part}
    stated = config.to_dict()
    if not (key := next((key for key in Generic.depth_keys if stated.get(key) == depth), None)):
        return {}
    kinds = stated.get("layer_types")
    return {key: kept} | ({"layer_types": kinds[:kept]} if kinds else {})


def _heard(encoder: GenericEncoder, layer: int) -> str | None:
    """Return the card's expression for the frames of `window`, unless they are all its rows."""
    frames = encoder.grids[layer].code(rows := "frames_of(window)")
    if (frames == rows and not encoder.unmarked) or encoder.frames_refusal() or not encoder.steps:
        return None
    (first, hop), samples = encoder.steps, f"max(len(window), {encoder.shortest})"
    return f"{frames}[: max(1, ({samples} - {first}) // {hop} + 1)]" if encoder.unmarked else frames


def _code(encoder: GenericEncoder, layer: int, block: str) -> str:
    lines, call = encoder.feed.code()
    return CODE.format(
        shortest=encoder.shortest,
        inputs="\n".join(lines),
        block=block,
        call=call,
        axis=encoder.axes[layer],
        result=HEARD.format(stride=encoder.strides[layer]) if encoder.strides else "return frames",
        **(AFTER if layer else BEFORE),
    )

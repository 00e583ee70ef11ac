"""The model card's lines of code, which use an export without this package where they can.

No text of the user's goes into them: the names of classes are read from a file.
"""

from textwrap import indent

from atlas.encoders.cuts import CutModel
from atlas.encoders.families import family_named
from atlas.encoders.family import Family
from atlas.export.manifest import CHECKPOINT, Manifest
from atlas.limits import MIN_SECONDS
from atlas.tasks.head import CardLines, Head

SETUP = """\
import numpy as np
import soxr
import torch
{imports}

FOLDER = "."  # where this card is
RATE, WINDOW = {rate}, {window}
{consent}extractor = AutoFeatureExtractor.from_pretrained(FOLDER{trust})
model = {model_class}.from_pretrained({weights}, dtype=torch.float32{trust}).eval()


@torch.inference_mode()
def frames_of(wave):
{body}


def windows_of(wave, rate):
    \"\"\"wave: floats with full scale at 1, as (samples,) or (samples, channels).\"\"\"
    wave = np.asarray(wave, np.float32).reshape(len(wave), -1).mean(axis=1)
    wave = (wave if rate == RATE else soxr.resample(wave, rate, RATE)){crop}
    # A last window that is too short to encode borrows from the one before.
    cuts = [min(cut, len(wave) - {shortest}) for cut in range(WINDOW, len(wave), WINDOW)]
    return np.split(wave, cuts)


def embed(wave, rate):
    windows = windows_of(wave, rate)
    vectors = [frames_of(window).mean(dim=0).numpy() for window in windows]
    return np.average(vectors, axis=0, weights=[len(window) for window in windows])
"""
OTHER_LAYER = """

@torch.inference_mode()
def layer_{layer}(wave):
{body}
"""
READ = """

def read(wave, rate):
    \"\"\"Return what the tuned head reads. The model runs once for each of its layers.\"\"\"
    windows, parts = windows_of(wave, rate), []
    lengths = [len(window) for window in windows]
    for layer in [{layers}]:
        frames = [layer(window).double().numpy() for window in windows]
        mean = np.average([x.mean(axis=0) for x in frames], axis=0, weights=lengths)
        parts.append(mean){deviation}
    return np.concatenate(parts)
"""
DEVIATION = """
        variances = [((x - mean) ** 2).mean(axis=0) for x in frames]
        parts.append(np.sqrt(np.average(variances, axis=0, weights=lengths)))"""
INPUTS = 'inputs = extractor(wave, sampling_rate=RATE, return_tensors="pt")\n'
CONSENT = """\
TRUSTED = False  # set this once you have read the .py files here, which will then run
if not TRUSTED:
    raise SystemExit("This model has code of its own. Read it, and set TRUSTED.")
"""
ADAPTED = """\
from atlas import CutEncoder

model = CutEncoder(".", adapter="{adapter}")  # from where this card is
clips = ["clip.wav"]
vectors = model.transform(clips)
"""


def adapted_recipe(adapter: str, head: Head | None) -> str:
    """Return code for an export that a user's adapter runs."""
    code = ADAPTED.format(adapter=adapter)
    return code + (f"answers = model.{head.method}(clips)\n" if head else "")


def heard_frames(export: Manifest) -> str:
    """Return the expression for the frames of `window` that a head reads."""
    heard = family_named(export.checkpoint.family).heard_code(export.settings.options)
    return export.model.heard or f"frames_of(window){heard}"


def recipe(family: Family, export: Manifest, head: CardLines | None) -> str:
    """Return code for `embed(wave, rate)`, and for the head's function."""
    model, max_seconds = export.model, export.settings.max_seconds
    if tuned := export.tuned:
        model = tuned.models[tuned.layers.index(export.layer)]
    rate, crop = model.sample_rate, ""
    if max_seconds:
        crop = f"[:{round(max_seconds * rate)}]  # the first {max_seconds:g} s"
    own, name = export.checkpoint.own_code, model.class_name
    name = "AutoModel" if own and not model.module else name
    imports = "from transformers import AutoFeatureExtractor"
    imports += f"\nfrom {model.module} import {name}" if model.module else f", {name}"

    def body(cut: CutModel, layer: int) -> str:
        lines = cut.code or INPUTS + family.frames_code(cut, layer, export.settings.options)
        return indent(lines, "    ")

    code = SETUP.format(
        imports=imports,
        model_class=name,
        weights=f'f"{{FOLDER}}/{CHECKPOINT}"' if export.inner else "FOLDER",
        consent=CONSENT if own else "",
        trust=", trust_remote_code=TRUSTED" if own else "",
        rate=rate,
        window=model.window_samples,
        body=body(model, export.layer),
        crop=crop,
        shortest=round(MIN_SECONDS * rate),
    )
    if not head:
        return code
    if tuned:
        for layer, cut in zip(tuned.layers, tuned.models, strict=True):
            code += OTHER_LAYER.format(layer=layer, body=body(cut, layer)) * (layer != export.layer)
        names = ("frames_of" if n == export.layer else f"layer_{n}" for n in tuned.layers)
        deviation = DEVIATION * ("std" in tuned.statistics)
        code += READ.format(layers=", ".join(names), deviation=deviation)
    code = code.replace("import torch\n", "import torch\nfrom safetensors.numpy import load_file\n")
    imports = "".join(f"import {name}\n" for name in ("json", *head.imports))
    return f"{imports}from pathlib import Path\n\n{code}\n\n{head.code}"

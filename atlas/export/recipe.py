"""The card's lines of code, which use an export without this package.

No text of the user's goes into them: class names are read from probe.json.
"""

from textwrap import indent

from atlas.files import Json
from atlas.limits import MIN_SECONDS

SETUP = """\
import numpy as np
import soxr
import torch
from transformers import AutoFeatureExtractor, {model_class}

FOLDER = "."  # where this card is
RATE, WINDOW = {rate}, {window}
extractor = AutoFeatureExtractor.from_pretrained(FOLDER)
model = {model_class}.from_pretrained(FOLDER, dtype=torch.float32).eval()


@torch.inference_mode()
def embed_window(wave):
    inputs = extractor(wave, sampling_rate=RATE, return_tensors="pt")
{body}


def embed(wave, rate):
    \"\"\"wave: floats with full scale at 1, as (samples,) or (samples, channels).\"\"\"
    wave = np.asarray(wave, np.float32).reshape(len(wave), -1).mean(axis=1)
    wave = (wave if rate == RATE else soxr.resample(wave, rate, RATE)){crop}
    # A last window that is too short to encode borrows from the one before.
    cuts = [min(cut, len(wave) - {shortest}) for cut in range(WINDOW, len(wave), WINDOW)]
    windows = np.split(wave, cuts)
    vectors = [embed_window(window) for window in windows]
    return np.average(vectors, axis=0, weights=[len(window) for window in windows])
"""
WAVEFORM = """\
frames = model(inputs.input_values{states}).{read}
return frames[0].mean(dim=0).numpy()"""
WHISPER = """\
frames = model.encoder(inputs.input_features{states}).{read}
return frames[0].mean(dim=0).numpy()  # over all 30 s, silence included"""
TRIMMED = """\
# The encoder's own forward pass insists on 30 s, so its parts are called here.
encoder, gelu = model.encoder, torch.nn.functional.gelu
count = -(-len(wave) // (2 * extractor.hop_length))  # the frames that hold audio
x = gelu(encoder.conv2(gelu(encoder.conv1(inputs.input_features[:, :, : 2 * count]))))
x = x.transpose(1, 2) + encoder.embed_positions.weight[:count]
for block in encoder.layers[:{layer}]:
    x = block(x, None)
return {normed}[0].mean(dim=0).numpy()"""
CLAP = """\
# The extractor's own is_longer can be random. No window is longer.
features, is_longer = inputs.input_features.float(), torch.tensor([[False]])
maps = model(features, is_longer=is_longer{states}).{read}
return maps[0].mean(dim=(1, 2)).numpy()  # over time and frequency"""
PROBE = """

probe = load_file(f"{FOLDER}/probe.safetensors")
classes = json.loads(Path(FOLDER, "probe.json").read_bytes())["classes"]


def classify(wave, rate):
    standard = (embed(wave, rate) - probe["mean"]) / probe["scale"]
    return classes[np.argmax(probe["weight"] @ standard + probe["bias"])]
"""


def recipe(export: Json) -> str:
    """Return code that defines `embed(wave, rate)` and, with a probe, `classify(wave, rate)`."""
    model, settings = export["model"], export["settings"]
    rate, seconds = model["sample_rate"], settings["max_seconds"]
    bodies = {"padded": WHISPER, "trimmed": TRIMMED}
    body = CLAP if is_clap(export) else bodies.get(settings["whisper_window"], WAVEFORM)
    body = body.format(
        read=model["read"],
        states=", output_hidden_states=True" if model["read"].startswith("hidden") else "",
        layer=export["layer"],
        normed="x" if model["spare_block"] else "encoder.layer_norm(x)",
    )
    code = SETUP.format(
        model_class=model["class"],
        rate=rate,
        window=model["window_samples"],
        body=indent(body, "    "),
        crop=f"[:{round(seconds * rate)}]  # the first {seconds:g} s" if seconds else "",
        shortest=round(MIN_SECONDS * rate),
    )
    if not export["classes"]:
        return code
    code = code.replace("import torch\n", "import torch\nfrom safetensors.numpy import load_file\n")
    return f"import json\nfrom pathlib import Path\n\n{code}{PROBE}"


def is_clap(export: Json) -> bool:
    return export["model"]["class"] == "ClapAudioModel"

"""The card's lines of code, which use an export without this package where they can.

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
def frames_of(wave):
    inputs = extractor(wave, sampling_rate=RATE, return_tensors="pt")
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
WAVEFORM = """\
return model(inputs.input_values{states}).{read}[0]"""
WHISPER = """\
# These are of all 30 s, silence included.
return model.encoder(inputs.input_features{states}).{read}[0]"""
TRIMMED = """\
# The encoder's own forward pass insists on 30 s, so its parts are called here.
encoder, gelu = model.encoder, torch.nn.functional.gelu
count = -(-len(wave) // (2 * extractor.hop_length))  # the frames that hold audio
x = gelu(encoder.conv2(gelu(encoder.conv1(inputs.input_features[:, :, : 2 * count]))))
x = x.transpose(1, 2) + encoder.embed_positions.weight[:count]
for block in encoder.layers[:{layer}]:
    x = block(x, None)
return {normed}[0]"""
CLAP = """\
# The extractor's own is_longer can be random. No window is longer.
features, is_longer = inputs.input_features.float(), torch.tensor([[False]])
maps = model(features, is_longer=is_longer{states}).{read}
return maps[0].flatten(1).T  # a row for each time and frequency"""
PROBE = """

probe = load_file(f"{FOLDER}/probe.safetensors")
classes = json.loads(Path(FOLDER, "probe.json").read_bytes())["classes"]


def classify(wave, rate):
    standard = (embed(wave, rate) - probe["mean"]) / probe["scale"]
    return classes[np.argmax(probe["weight"] @ standard + probe["bias"])]
"""
HEAD = """

head = load_file(f"{{FOLDER}}/head.safetensors")
characters = ["", *json.loads(Path(FOLDER, "head.json").read_bytes())["characters"]]  # "" is blank


def transcribe(wave, rate):
    frames = np.concatenate([frames_of(window){heard} for window in windows_of(wave, rate)])
    logits = (frames - head["mean"]) / head["scale"] @ head["weight"].T + head["bias"]
    best = logits.argmax(axis=1)
    text = "".join(characters[row] for row in best[np.diff(best, prepend=0) != 0])
    return " ".join(unicodedata.normalize("NFC", text).split())
"""
HEARD = "[: -(-len(window) // (2 * extractor.hop_length))]"  # Whisper's frames that hold audio
ADAPTED = """\
from atlas import CutEncoder

model = CutEncoder(".", adapter="{adapter}")  # from where this card is
clips = ["clip.wav"]
vectors = model.transform(clips)
"""


def adapted_recipe(export: Json) -> str:
    """Return code for an export that a user's adapter runs."""
    method = "predict" if export["classes"] else "transcribe" if export["characters"] else None
    code = ADAPTED.format(adapter=export["checkpoint"]["adapter"])
    return code + (f"answers = model.{method}(clips)\n" if method else "")


def recipe(export: Json) -> str:
    """Return code for `embed(wave, rate)` and, where it can, `classify` or `transcribe`."""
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
    if not (export["classes"] or export["characters"]):
        return code
    code = code.replace("import torch\n", "import torch\nfrom safetensors.numpy import load_file\n")
    if export["characters"]:
        head = HEAD.format(heard=HEARD if settings["whisper_window"] == "padded" else "")
        return f"import json\nimport unicodedata\nfrom pathlib import Path\n\n{code}{head}"
    return f"import json\nfrom pathlib import Path\n\n{code}{PROBE}"


def is_clap(export: Json) -> bool:
    return export["model"]["class"] == "ClapAudioModel"

"""The papers' study in miniature: tiny checkpoints, and synthetic corpora in the real layouts."""

import numpy as np
import yaml

from atlas.demo import CONTOURS, synthesise
from tests.checkpoints import save_checkpoint
from tests.export.helpers import read_rows
from tests.sounds import tone, write_wav
from tests.workflow.programs import REPOSITORY

PAPER = REPOSITORY / "config/paper.yaml"
KIND_OF = {
    "whisper-small": "whisper",
    "clap-htsat": "clap",
    "hubert-base": "hubert",
    "wavlm-base": "wavlm",
    "unispeech-sat-base": "unispeech-sat",
    "wav2vec2-base": "wav2vec2-pretraining",
    "data2vec-audio-base": "data2vec",
}
# As for --set. The real recipes are for real corpora.
QUICK_AUDIT = ["layers=[selected]", "steering.strengths=[1]", "steering.max_clips=4"]
QUICK_AUDIT += ["sae.epochs=20", "sae.min_steps=0", "sae.k=4", "transcoder.min_steps=0"]
QUICK_AUDIT += [f"corruptions.{kind}=[]" for kind in ("reverb", "low_pass", "clipping", "speed")]
QUICK_AUDIT += ["corruptions.noise=[0]", "corruptions.sample=2", "bootstrap.resamples=100"]

# ESC-50's classes. They look like HTML, a script, LaTeX and matplotlib's mathematics.
ODD_LABELS = ["<b>b</b> &amp; %{x}", "</script><script>hit()</script>", r"$\oops{_^ 100%$"]


def write_corpora(home):
    """Write the four corpora where config/paper.yaml looks for them, from `home`."""
    rng, data = np.random.default_rng(0), home / "data"
    esc, urban = ["filename,fold,category,src_file"], ["slice_file_name,fsID,fold,class"]
    classes = zip(CONTOURS, ("blues", "jazz", "rock"), ("ANG", "HAP", "SAD"), strict=False)
    for number, (contour, genre, emotion) in enumerate(classes):
        for take in range(10):
            source, fold = 100 * number + take, take % 5 + 1
            esc.append(f"{fold}-{source}-<i>.wav,{fold},{ODD_LABELS[number]},{source}")
            urban.append(f"{source}-{number}-0-0.wav,{source},{take + 1},{contour}")
            for path in (
                f"ESC-50/audio/{fold}-{source}-<i>.wav",
                f"UrbanSound8K/audio/fold{take + 1}/{source}-{number}-0-0.wav",
                f"GTZAN/genres/{genre}/{genre}.000{take}0.wav",
                *(f"CREMA-D/AudioWAV/{1001 + take + n}_DFA_{emotion}_XX.wav" for n in (0, 10, 20)),
            ):
                write_wav(data / path, synthesise(contour, 0.3, rng))
    for table, lines in {
        "ESC-50/meta/esc50": esc,
        "UrbanSound8K/metadata/UrbanSound8K": urban,
    }.items():
        (data / table).parent.mkdir()
        (data / f"{table}.csv").write_text("\n".join(lines))


def quick_settings(config=None):
    config = config or {}
    for key, value in (text.split("=") for text in QUICK_AUDIT):
        *section, last = key.split(".")
        (config.setdefault(section[0], {}) if section else config)[last] = yaml.safe_load(value)
    return config


def write_config(home, encoders=None, datasets=None):
    """Write paper.yaml with tiny checkpoints, for the named part of its grid or for all of it."""
    config = yaml.safe_load(PAPER.read_text())
    config["encoders"] = [
        {"name": name, "checkpoint": str(save_checkpoint(KIND_OF[name], home / name))}
        for name in encoders or config["encoders"]
    ]
    config["datasets"] = [d for d in config["datasets"] if not datasets or d["name"] in datasets]
    quick_settings(config)
    write_wav(home / "hum/mains.wav", tone(50))
    config["corruptions"]["noise_folder"], config["seeds"] = "hum", [0, 1]
    (home / "tiny.yaml").write_text(yaml.safe_dump(config))


def read_table(results, name):
    return read_rows(results / "tables" / f"{name}.csv")

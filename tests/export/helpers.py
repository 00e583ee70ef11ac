"""Small results folders, made in this process, and short ways to use an export."""

import csv
import re
import shutil
import sys
from contextlib import chdir

import numpy as np
import pytest

from atlas.cli.main import main
from atlas.config import parse_config
from atlas.corpora.discover import list_dataset
from atlas.encoders.checked import Loader
from atlas.encoders.families.whisper.encoder import WhisperEncoder
from atlas.errors import RunError
from atlas.estimator import run_stages
from atlas.export.manifest import MANIFEST, Manifest, write_manifest
from atlas.files import read_json
from atlas.report.progress import Display
from tests.encoders.helpers import sound
from tests.sounds import RATE, noise, tone, write_wav

RECORD = "records/enc/set.json"
STORE = "activations/enc/set/clean.zarr"
CLIPS = "datasets/set/clips.csv"
PLACES = {
    "record.json": RECORD,
    "clean.zarr": STORE,
    "clips.csv": CLIPS,
    "corpus.json": "datasets/set/corpus.json",
    "skipped.csv": "datasets/set/skipped.csv",
}


def make_results(folder, checkpoint, audio, window="padded", dataset=None, **settings):
    """Lay out what select leaves of the encoder 'enc' on the dataset 'set'."""
    given = {
        "precision": "float32",
        "bootstrap": {"resamples": 100},
        "probe": {"c": 0.5, "folds": 2},
        "encoders": [{"name": "enc", "checkpoint": str(checkpoint), "whisper_window": window}],
        "datasets": [{"name": "set", "path": str(audio), **(dataset or {})}],
    }
    config = parse_config(given | settings, "test")
    run_stages(config, list_dataset(config.datasets[0]), folder, "cpu", Display(quiet=True))
    tuned = {"std.zarr": STORE.replace("clean", "std")} if config.tune else {}
    for name, place in (PLACES | tuned).items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(folder / place)
    return folder


def make_table(folder, labels, seconds=(), rate=22050):
    """Write a stereo clip for each label. `seconds` gives the lengths of the first few."""
    rows = []
    for row, label in enumerate(labels):
        length = seconds[row] if row < len(seconds) else 0.1 + 0.01 * row
        channels = np.stack([sound(length, rate, row), sound(length, rate, row + 100)], axis=1)
        rows.append([write_wav(folder / f"{row}.wav", channels, rate).name, label])
    return write_table(folder / "clips.csv", ["path", "label"], rows)


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def card_code(folder):
    """Return the card's block of code for transformers, and then any for onnxruntime."""
    return re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)


def run_card(folder, block=0):
    """Run a block of the card's code, and return the names that it defines."""
    code = card_code(folder)[block]
    assert "atlas" not in code
    names = {}
    with chdir(folder):
        exec(code, names)
    return names


def piped(folder, wave, labels):
    """Return the scores that transformers' pipeline gives these labels."""
    from transformers import pipeline

    found = pipeline("audio-classification", str(folder), device="cpu")(wave, top_k=len(labels))
    scores = {row["label"]: row["score"] for row in found}
    return [scores[label] for label in labels]


def command(*arguments):
    """Run audio-atlas in this process, and return its exit status."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:  # noqa: PT012
        patch.setattr(sys, "argv", ["audio-atlas", *map(str, arguments)])
        patch.setattr("signal.signal", lambda *_: None)
        main()
    return stopped.value.code


PITCHES = {"low": 500, "high": 2500}


def scene(seconds, events, seed=0):
    """Return faint noise with a tone for each (start, end, label)."""
    wave = noise(seed, seconds) / 50
    for start, end, label in events:
        played = tone(PITCHES[label], end - start, level=0.3)
        wave[round(start * RATE) :][: len(played)] += played
    return wave


def with_head(export, folder, head, task, **changes):
    """Copy an export, with another head in place of its probe."""
    shutil.copytree(export, folder, ignore=shutil.ignore_patterns("probe.*"))
    made = {key: value for key, value in read_json(export / MANIFEST).items() if key != "sha256"}
    (folder / MANIFEST).unlink()
    head.save(folder, {})
    write_manifest(folder, Manifest(**made | head.outputs() | changes | {"task": task}))
    return folder


class Encoded:
    """Counts the windows that Whisper encodes, and stops the command after `limit` of them."""

    def __init__(self, monkeypatch):
        self.count, self.limit, embed = 0, None, WhisperEncoder.embed

        def counting(encoder, inputs):
            if self.limit is not None and self.count >= self.limit:
                raise RunError("Stopped by the test.")
            self.count += len(inputs)
            return embed(encoder, inputs)

        def uncounted(loader, clips, check=Loader.check):
            with monkeypatch.context() as during:
                during.setattr(WhisperEncoder, "embed", embed)
                return check(loader, clips)

        monkeypatch.setattr(WhisperEncoder, "embed", counting)
        monkeypatch.setattr(Loader, "check", uncounted)

    def run(self, *arguments, limit=None):
        """Return how many windows a command encodes."""
        self.count, self.limit = 0, limit
        assert command(*arguments) == (0 if limit is None else 1)
        return self.count

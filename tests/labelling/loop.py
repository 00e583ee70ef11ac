"""The commands of the labelling loop, with planted vectors in place of an encoder's."""

import csv
import json
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np

from atlas.cli.labelled import with_labels
from atlas.cli.settings import Request, merge, save
from atlas.config import Config
from atlas.corpora.clips import read_clips
from atlas.labelling.suggesting import suggest
from atlas.report.progress import Display
from atlas.stores.activations import write_store
from tests.analyses.stages import MADE, run
from tests.sounds import noise, write_wav

NAMES = ("low", "middle", "high")


def make_pile(folder, count=45):
    """The number that begins a file's name gives its class."""
    folder.mkdir(parents=True)
    for n in range(count):
        write_wav(folder / f"{n}_.wav", noise(n, 0.3))
    return folder


def truth(path):
    return NAMES[int(Path(path).name.partition("_")[0]) % 3]


def read(table):
    with open(table, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write(table, rows, **how):
    with open(table, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*rows[0]], **how)
        writer.writeheader()
        writer.writerows(rows)
    return table


def answered(rows):
    return [row | {"label": truth(row["path"])} if row["suggested"] else row for row in rows]


def labels(rows):
    return {row["path"]: row["label"] for row in rows if row["label"]}


@dataclass
class Loop:
    results: Path
    name: str = "pile"

    @property
    def table(self):
        return self.results / f"suggestions/{self.name}.csv"

    @property
    def clips(self):
        return read_clips(self.results / f"datasets/{self.name}/clips.csv")

    def request(self, audio, encoders=(), **options):
        return with_labels(Request(str(audio), encoders, str(self.results), **options), False)

    def configure(self, audio, encoders=(), **options):
        """Do what `select` does before it starts the workflow. Return the dataset's settings."""
        return self.added(self.request(audio, encoders, **options))

    def added(self, request):
        merged = merge(request, self.results / "config.yaml")
        save(merged.config, self.results / "config.yaml")
        return next(d for d in Config(**merged.config).datasets if d.name == merged.dataset)

    def select(self, audio, encoders=(), protocol="holdout", **options):
        return self.run(self.request(audio, encoders, **options), protocol)

    def run(self, request, protocol="holdout"):
        dataset, (encoder,) = self.added(request), request.encoders
        (folder := self.results / "datasets" / dataset.name).mkdir(parents=True, exist_ok=True)
        store = self.results / f"activations/{encoder}/{dataset.name}/clean.zarr"
        run("clips", folder, "corpus", audio=dataset, max_skipped=0, test_fraction=0.2, seed=0)
        clips = read_clips(folder / "clips.csv")
        scatter = [np.random.default_rng(int(c.sha256[:8], 16)).normal(size=6) for c in clips]
        x = np.float32(
            scatter + 9 * np.eye(3).repeat(2, 1)[[NAMES.index(truth(c.path)) for c in clips]]
        )
        made = MADE | {"settings": MADE["settings"] | {"max_seconds": dataset.max_seconds}}
        write_store(store, [clip.clip_id for clip in clips], lambda rows: [x[rows]] * 2, made)
        run("geometry", folder, store=store, concentration_k=2)
        run("probes", folder, store=store, protocol=protocol, c=1.0, folds=2, resamples=100, seed=0)
        run("selection", folder, store=store, method="auto", shots=5, seed=0)
        record = run("record", folder, encoder=encoder, dataset=dataset.name)
        (file := self.results / f"records/{encoder}/{dataset.name}.json").parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_text(json.dumps(record))
        return record

    def suggest(self, count):
        self.found = suggest(self.results, None, self.name, count, Display(StringIO()))
        return read(self.table)

"""The recipes of docs/development.md, followed in a copy of the project."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from atlas import open_store
from atlas.analyses.ridge import PENALTIES
from tests.export.helpers import read_rows, write_table
from tests.sounds import tone, write_wav
from tests.test_docs import blocks
from tests.warm.server import warm_jobs
from tests.workflow.grid import QUICK_AUDIT
from tests.workflow.programs import REPOSITORY, call

PITCHES = np.random.default_rng(0).uniform(2, 6, 50).round(3)  # in hundreds of hertz


def extend(copy):
    for folder in ("atlas", "rules", "workflow_scripts", "profiles"):
        shutil.copytree(REPOSITORY / folder, copy / folder)
    shutil.copy(REPOSITORY / "Snakefile", copy)

    maths, stage = blocks("docs/development.md", "python")
    (rule,) = blocks("docs/development.md", "snakemake")
    (copy / "atlas/analyses/norms.py").write_text(maths)
    (copy / "atlas/stages/norms.py").write_text(stage)
    with (copy / "rules/depth.smk").open("a") as file:
        file.write(f"\n\n{rule}")

    shutil.copy(Path(__file__).with_name("rate.py"), copy / "atlas/tasks")
    listed = copy / "atlas/tasks/__init__.py"
    listed.write_text(
        listed.read_text().replace('NAMES = ("classify",', 'NAMES = ("classify", "rate",')
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory, tiny_whisper):
    home = tmp_path_factory.mktemp("extended")
    extend(home / "code")
    rows = [[write_wav(home / f"{n}.wav", tone(100 * x, 0.3)), x] for n, x in enumerate(PITCHES)]
    table = write_table(home / "set.csv", ["path", "label"], rows)
    audit = ["audit", table, "--task", "rate", "-e", f"enc={tiny_whisper}", "-o", "results"]
    audit += ["--whisper-window", "trimmed", "--precision", "float32"]
    audit += [word for text in QUICK_AUDIT for word in ("--set", text)]
    export = ["export", "results", "-e", "enc", "-o", "model"]
    start = Path(sys.executable).name, "-P", "-c", "from atlas.cli.main import main; main()"
    with warm_jobs(environment := os.environ | {"PYTHONPATH": str(home / "code")}) as variables:
        for words in (audit, export, ["embed", "model", table, "-o", "out.zarr"]):
            call(*start, *words, cwd=home, env=environment | variables, warm=words is not audit)
    return home


def test_an_analysis_reaches_its_table_and_the_page(home):
    store = open_store(home / "results/activations/enc/set/clean.zarr")
    train = [row["split"] == "train" for row in read_rows(home / "results/datasets/set/clips.csv")]
    norms = [np.sqrt((store.layer(n)[train] ** 2).sum(axis=1)).mean() for n in store.layers]
    rows = read_rows(home / "results/tables/norms.csv")
    assert [*rows[0]] == ["encoder", "dataset", "layer", "norm", "whisper_window"]
    assert [float(row["norm"]) for row in rows] == pytest.approx(norms, rel=1e-4)
    assert "Length by layer" in (home / "results/report/cells/enc/set/index.html").read_text()


def test_a_task_is_chosen_for_audited_exported_and_run(home):
    record = json.loads((home / "results/records/enc/set.json").read_bytes())
    store = open_store(home / "results/activations/enc/set/clean.zarr")
    x = store.layer(record["selected_layer"]).astype(float)
    test = np.array(
        [r["split"] == "test" for r in read_rows(home / "results/datasets/set/clips.csv")]
    )
    octaves, probe = np.log2(PITCHES), make_pipeline(StandardScaler(), RidgeCV(PENALTIES))
    expected = probe.fit(x[~test], octaves[~test]).predict(x)
    assert (record["task"], record["metric"], record["method"]) == ("rate", "r2", "probe")
    assert record["score"] == pytest.approx(r2_score(octaves[test], expected[test]))
    assert f"R² {record['score']:.2f}" in record["summary"]
    assert record["audit"]["skipped"]["steering"].endswith("this dataset has numbers.")
    said = {one["name"]: one["text"] for one in record["findings"]}
    assert f"R² is {record['score']:.2f} with the layer" in said["descriptors"]
    answers = [float(row["prediction"]) for row in read_rows(home / "out.predictions.csv")]
    assert answers == pytest.approx(expected, abs=1e-2)
    assert "a ridge regression maps that to a number" in (home / "model/README.md").read_text()

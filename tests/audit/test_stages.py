"""A tiny encoder and synthetic audio through every stage of the audit, in one process."""

import csv
import shutil
from importlib import import_module
from io import StringIO

import numpy as np
import pytest

from atlas import load_sae, open_store
from atlas.config import Config
from atlas.files import read_json
from atlas.report.progress import Display
from atlas.stages import VERSIONS
from atlas.stages.audit import transcoders
from atlas.stages.audit.corrupt import make_corrupted
from atlas.stages.cell import run_cell
from atlas.stages.clips import list_dataset
from atlas.stages.cost import make_cost
from atlas.stages.depth import run_analysis
from atlas.stages.descriptors import make_descriptors
from atlas.stages.homes import HOMES
from tests.sounds import write_wav

QUICK = {
    "precision": "float32",
    "bootstrap": {"resamples": 100},
    "sae": {"epochs": 20, "min_steps": 0, "k": 4, "first_k": 8, "learning_rate": 0.01},
    "transcoder": {"epochs": 10, "min_steps": 0, "k": 4},
    "corruptions": {"noise": [120, -20], "reverb": [], "low_pass": [], "clipping": [], "speed": []},
    "steering": {"strengths": [1]},
    "ablation": {"max_features": 16},
}


def audit(folder, audio, encoder, layers=("1", "final"), cache=None, **settings):
    """Return the content of each file, by its rule and, where it has one, its layer."""
    given = {"encoders": [str(encoder)], "datasets": [str(audio)], **QUICK, **settings}
    config, reporter = Config(**given, cache=str(cache or folder / "cache")), Display(StringIO())
    run_cell(config, list_dataset(config.datasets[0]), folder, "cpu", reporter)
    files = {"store": "clean.zarr", "clips": "clips.csv", "corrupted": "corrupted"}
    files["descriptors"] = "descriptors.safetensors"

    def paths(names):
        return {name: folder / files.get(name, f"{name}.json") for name in names.split()}

    def run(rule, names, layer=None, **own):
        out = folder / f"{rule}{'' if layer is None else f'-{layer}'}.json"
        stage, about = getattr(import_module(HOMES[rule]), rule), {"asked": layer}
        own |= {} if layer is None else {"layer": layer}
        run_analysis(stage, out, about, **paths(names), **own)

    place = {"precision": config.precision, "device": "cpu", "reporter": reporter}
    encoding = {**place, "whisper_window": "trimmed", **paths("checkpoint")}
    make_cost("", **paths("clips"), out=folder / "cost.json", **encoding)
    described = {"out": folder / files["descriptors"], "threads": 1, "reporter": reporter}
    make_descriptors("", **paths("clips corpus"), cache=config.cache, **described)
    encoding |= {"cache": config.cache, "batch_seconds": None, **paths("corpus")}
    suite = {"suite": config.corruptions.model_dump(), "protocol": config.protocol, "seed": 0}
    make_corrupted("", **paths("clips"), out=folder / "corrupted", **suite, **encoding)
    training = {
        **place,
        "cache": config.cache,
        "seeds": config.seeds,
        "min_support": 2,
        "title": "",
    }
    scored = "store clips probes"
    run("transcoders", scored, recipe=config.transcoder.recipe(config.protocol), **training)
    run("perturbation", f"{scored} corrupted")
    for layer in layers:
        saes, names = folder / f"saes-{layer}", f"{scored} selection"
        own = {"recipe": config.sae.recipe(config.protocol), "features": folder / f"{layer}.csv"}
        run("sae", names, layer, saes=saes, **own, **training)
        run("transcoder", "selection transcoders", layer)
        run("ablation", names, layer, saes=saes, **config.ablation.model_dump())
        run("feature_drift", f"{names} corrupted", layer, saes=saes)
        run("steering", names, layer, title="", **config.steering.model_dump(), **encoding)
    parts = {
        rule: [folder / f"{rule}-{layer}.json" for layer in layers]
        for rule in ("sae", "ablation", "feature_drift", "steering")
    }
    names = f"{scored} geometry cost descriptors perturbation transcoders"
    run("risk", names, weights=config.risk.model_dump(), **parts)
    run("catalogue", scored, sae=parts["sae"], saes=[folder / f"saes-{n}" for n in layers])
    return {path.stem: read_json(path) for path in folder.glob("*.json")}


def write_table(path, audio, label, split):
    """label and split: from a clip's class and its number in the class."""
    rows = [
        f"{clip},{label(clip.parent.name, int(clip.stem))},{split(int(clip.stem))}"
        for clip in sorted(audio.glob("*/*.wav"))
    ]
    path.write_text("\n".join(["path,label,split", *rows]))
    return path


def usual_split(number):
    return "test" if number >= 7 else "train"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("audit")


@pytest.fixture(scope="module")
def found(home, demo_audio, tiny_wav2vec2):
    table = write_table(home / "t.csv", demo_audio, lambda name, _: name, usual_split)
    return audit(home, table, tiny_wav2vec2, ("1", "3", "final", "9"), seeds=[0, 5])


def test_faint_noise_changes_nothing_and_loud_noise_does(found):
    rows = found["perturbation"]["perturbation"]
    for faint, loud in zip(rows[::2], rows[1::2], strict=True):
        clean = found["record"]["layers"][faint["layer"]]["test_score"]
        assert faint["clean_score"] == faint["score"] == faint["certified"] == clean
        assert faint["centred_drift"] < 1e-6 < 0.1 < loud["centred_drift"]
        assert faint["centred_drift_chance"] > 0.5
        assert loud["certified"] <= min(loud["unchanged"], loud["score"])
        assert loud["drop_low"] <= loud["drop"] == clean - loud["score"] <= loud["drop_high"]
    faint, loud, *_ = found["feature_drift-1"]["feature_drift"]
    assert (
        faint["feature_drift"]
        == 0
        < 0.3
        < min(loud["feature_drift"], faint["feature_drift_chance"])
    )


def test_the_figures_are_those_of_the_saved_sae(found, home):
    store, sae = open_store(home / "clean.zarr"), load_sae(home / "saes-1", seed=5)
    x, ids = store.layer(1), np.array(store.clip_ids)
    held = np.array([int(name[-6:-4]) >= 7 for name in ids])
    error = ((x - sae.reconstruct(x))[held] ** 2).sum() / x[held].var(axis=0).sum() / held.sum()
    assert found["sae-1"]["sae"][1]["r2_held_out"] == pytest.approx(1 - error, abs=1e-5)
    with open(home / "1.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["seed"] == "5"]
    for row, values in zip(rows, sae.encode(x).toarray().T, strict=True):
        assert int(row["clips"]) == np.count_nonzero(values[~held])
        assert row["top_clip_1"] == (ids[values.argmax()] if values.any() else "")
        if row["clips"] == "1":
            assert f"/{row['class']}/" in ids[~held][values[~held].argmax()]


def test_a_new_method_does_not_get_the_old_r2_from_the_cache(found, home, monkeypatch):
    monkeypatch.setattr("atlas.stages.audit.sae.r_squared", lambda *_: 0.125)
    monkeypatch.setitem(VERSIONS, "transcoders", 0)
    again = transcoders.transcoders(
        store=home / "clean.zarr",
        clips=home / "clips.csv",
        probes=home / "probes.json",
        recipe=found["transcoders"]["settings"]["recipe"],
        seeds=[0],
        min_support=2,
        title="",
        reporter=Display(StringIO()),
        cache=home / "cache",
        precision="float32",
        device="cpu",
    )
    assert {row["r2_held_out"] for row in again["transcoders"]} == {0.125}


def test_two_names_for_one_layer_and_a_layer_that_is_not_there(found):
    assert found["sae-3"]["sae"] == found["sae-final"]["sae"]
    rows = found["risk"]["audited_layers"]
    assert [(row["layer"], row["seed"]) for row in rows] == [(1, 0), (1, 5), (3, 0), (3, 5)]
    assert found["risk"]["skipped_parts"] == {
        "layer 9": "This encoder has no layer 9. Its last is 3."
    }
    assert found["transcoder-final"]["skipped"] == "The last layer leads to no other."
    assert rows[0]["transcoder_r2"] == found["transcoder-1"]["transcoders"][0]["r2_held_out"]


def test_a_set_is_given_only_where_reconstructions_keep_the_recall(found):
    rows = [row for layer in ("1", "final") for row in found[f"ablation-{layer}"]["msfs"]]
    assert rows[0]["layer_recall"] == found["record"]["layers"][1]["test_score"]
    assert {"reached", "lost in reconstruction"} <= {row["outcome"] for row in rows}
    summed = found["risk"]["audited_layers"][0]
    assert summed["msfs_outcome"] == rows[0]["outcome"]
    assert summed["pca_score"] == found["sae-1"]["sae"][0]["pca_score"]
    for row in rows:
        assert row["msfs"] is None or row["recall"] > row["layer_recall"] / 2 > 0


def test_steering_at_strength_0_gives_the_records_score(found):
    for layer in ("1", "final"):
        still, moved = found[f"steering-{layer}"]["steering"]
        assert still["retained_accuracy"] == found["record"]["layers"][-1]["test_score"]
        assert still["collateral"] == 0
        assert moved["hit_rate"] > moved["hit_rate_chance"]


@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_no_test_clip_enters_v(protocol, home, demo_audio, tiny_wav2vec2, tmp_path):
    audio, results = shutil.copytree(demo_audio, tmp_path / "audio"), []
    table = write_table(tmp_path / "t.csv", audio, lambda name, _: name, usual_split)
    for name in "ab":
        how = {"cache": home / "cache", "protocol": protocol, "steering": {"strengths": []}}
        results.append(audit(tmp_path / name, table, tiny_wav2vec2, **how)["risk"])
        for number, clip in enumerate(audio.glob("*/0[789].wav")):
            write_wav(clip, np.random.default_rng(number).normal(0, 0.1, 9000))
    assert results[0]["preference"] == results[1]["preference"]
    for a, b in zip(*(result["audited_layers"] for result in results), strict=True):
        terms = [key for key in a if key[0] == "v"]
        assert len(terms) == 7
        assert [a[key] for key in terms] == pytest.approx([b[key] for key in terms], abs=1e-5)
        assert None not in map(a.get, terms)
        assert a["sae_r2"] != pytest.approx(b["sae_r2"], abs=0.01)


@pytest.mark.parametrize(
    ("label", "split", "skipped"),
    [
        (lambda name, n: "", usual_split, {"ablation", "steering", "V"}),
        (lambda name, n: name if n < 7 else "", usual_split, {"ablation", "steering"}),
        (lambda name, n: name if n in (0, 9) else "", usual_split, {"V"}),
        (
            lambda name, n: name < "m",
            lambda n: "train" if n else "validation",
            {"ablation", "steering"},
        ),
        (
            lambda name, n: name < "m" if n < 9 or name == "rising" else "",
            lambda n: usual_split(n - 2),
            set(),
        ),
    ],
    ids=["no labels", "no test labels", "one label a class", "no test clips", "one test label"],
)
def test_what_cannot_run_is_skipped(
    label, split, skipped, home, demo_audio, tiny_wav2vec2, tmp_path
):
    table = write_table(tmp_path / "t.csv", demo_audio, label, split)
    found = audit(tmp_path, table, tiny_wav2vec2, ["1"], cache=home / "cache")
    assert found["risk"]["skipped_parts"].keys() == skipped
    (row,) = found["risk"]["audited_layers"]
    assert None not in (row["sae_r2"], row["transcoder_r2"], row["v_drift"], row["v_feature_drift"])
    assert (row["v"] is None) == ("V" in skipped)
    # The browser judges a feature by its labelled clips, as the monosemantic ratios do.
    features = found["catalogue"]["layers"][0]["features"]
    for ratios in found["sae-1"]["monosemantic"]:
        assert sum(f["support"] >= 2 for f in features) == ratios["supported_features"]

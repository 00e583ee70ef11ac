"""A tiny encoder and synthetic audio through every stage of the audit, in one process."""

import csv
import shutil
from collections import Counter
from io import StringIO

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from atlas import load_sae, open_store
from atlas.config import Config
from atlas.corpora.clips import Clip
from atlas.corpora.discover import list_dataset
from atlas.estimator import run_stages
from atlas.files import read_json
from atlas.report.progress import Display
from atlas.stages import EXTRACTION, TRAINING
from atlas.stages.shared.budget import sample_clips
from atlas.stages.shared.calling import run_stage
from tests.analyses.stages import files, quiet_job, run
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
    config = Config(**given, cache=str(cache or folder / "cache"))
    run_stages(config, list_dataset(config.datasets[0]), folder, "cpu", Display(StringIO()))
    common = {
        "job": quiet_job(config.cache),
        "precision": config.precision,
        "options": "trimmed",
        "seeds": config.seeds,
        "min_support": 2,
        "corrupted": folder / "corrupted",
        "transcoders": folder / "transcoders.json",
    }

    def step(rule, layer=None, **own):
        if layer is None:
            run(rule, folder, **common, **own)
        else:
            run(rule, folder, f"{rule}-{layer}", layer=layer, **common, **own)

    def by_layer(*rules):
        return [folder / f"{rule}-{layer}.json" for rule in rules for layer in layers]

    step("cost")
    step("descriptors", out=files(folder)["descriptors"], version=1)
    suite = {"suite": config.corruptions.model_dump(), "protocol": config.protocol, "seed": 0}
    step("corrupt", **suite, version=(1, EXTRACTION))
    step("transcoders", recipe=config.transcoder.recipe(config.protocol), version=(1, TRAINING))
    step("perturbation")
    for layer in layers:
        saes = folder / f"saes-{layer}"
        own = {"recipe": config.sae.recipe(config.protocol), "features": folder / f"{layer}.csv"}
        step("sae", layer, saes=saes, **own)
        step("transcoder", layer)
        step("ablation", layer, saes=saes, **config.ablation.model_dump())
        step("feature_drift", layer, saes=saes)
        step("steering", layer, sweep=config.steering.model_dump(), version=1)
    parts = {
        "by_layer": by_layer("sae", "ablation", "feature_drift", "steering"),
        "perturbation": folder / "perturbation.json",
    }
    step("risk", weights=config.risk.model_dump(), **parts)
    step("catalogue", sae=by_layer("sae"), saes=[folder / f"saes-{layer}" for layer in layers])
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
    def held_out(version):
        monkeypatch.setattr("atlas.stages.transcoders.OUTCOME", version)
        given = files(home) | {
            "recipe": found["transcoders"]["settings"]["recipe"],
            "seeds": [0],
            "min_support": 2,
            "precision": "float32",
            "job": quiet_job(home / "cache"),
        }
        return {row.r2_held_out for row in run_stage("transcoders", given).transcoders}

    monkeypatch.setattr("atlas.analyses.fits.r_squared", lambda *_: 0.125)
    assert 0.125 not in held_out(1)
    assert held_out(2) == {0.125}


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


def test_a_budget_scores_its_own_clips_and_encodes_nothing_new(
    found, home, tiny_wav2vec2, tmp_path, monkeypatch
):
    monkeypatch.setattr("atlas.config.SteeringConfig.budget", lambda *_: 8)
    monkeypatch.setattr("atlas.stores.cache.ClipCache.add", None)
    corruptions = QUICK["corruptions"] | {"max_clips": 8}
    how = {"cache": home / "cache", "corruptions": corruptions}
    few = audit(tmp_path, home / "t.csv", tiny_wav2vec2, ["1", "final"], **how)
    index, clean = read_json(tmp_path / "corrupted/index.json"), open_store(home / "clean.zarr")
    names = np.array([name.split("/")[-2] for name in clean.clip_ids])
    train, kept = (np.isin(clean.clip_ids, index[side]) for side in ("sample", "test"))
    assert np.unique(names[kept], return_counts=True)[1].tolist() == [2, 2, 2, 2]
    stores = [open_store(tmp_path / f"corrupted/noise_{db}.zarr") for db in (120, -20)]
    assert [len(store.clip_ids) for store in stores] == [8 + 14, 8 + 14]
    assert set(stores[0].clip_ids) & set(stores[1].clip_ids) == set(index["test"])

    x, loud = clean.layer(1), stores[1].layer(1)[np.isin(stores[1].clip_ids, index["test"])]
    probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[train], names[train])
    row, whole = (one["perturbation"]["perturbation"][3] for one in (few, found))
    assert (row["clips"], row["test_clips"], whole["clips"]) == (8, 12, 12)
    assert row["clean_score"] == probe.score(x[kept], names[kept])
    assert row["score"] == probe.score(loud, names[kept])
    assert row["drop_high"] - row["drop_low"] > whole["drop_high"] - whole["drop_low"]
    drifts = (one["perturbation"]["sample_drift_by_layer"] for one in (few, found))
    assert next(drifts) == pytest.approx(next(drifts), abs=0.1)
    counts = [(r["corrupted_clips"], r["steered_clips"]) for r in few["risk"]["audited_layers"]]
    assert counts == [(8, 8), (8, 12)]  # steering the final layer is free
    assert few["steering-1"]["steering"][0]["test_clips"] == 12


def test_a_sample_keeps_labels_and_groups_in_proportion():
    kinds = [("a", "x")] * 300 + [("a", "y")] * 100 + [("b", "z")] * 99 + [("rare", "z")]
    clips = [
        Clip(str(n), "", label, "", group, "test", 1, str(n), "", n)
        for n, (label, group) in enumerate(kinds + [("", "")] * 50)
    ]
    places = sample_clips(clips, 51, 0)
    counts = Counter((clips[n].label, clips[n].group) for n in places)
    expected = {("a", "x"): 30, ("a", "y"): 10, ("b", "z"): 10, ("rare", "z"): 1}
    assert counts == pytest.approx(expected, abs=1)
    assert set(places) < set(sample_clips(clips, 80, 0))
    assert places != sample_clips(clips, 51, 1)
    assert places == sorted(549 - n for n in sample_clips(clips[::-1], 51, 0))


def test_the_budgets_grow_with_the_corpus_and_the_papers_have_none():
    config = Config()
    for section, expected in (
        (config.corruptions, [40, 900, 400]),
        (config.steering, [20, 200, 200]),
    ):
        cases = (100, "holdout"), (9000, "folds"), (400, "paper")
        assert [section.budget(*case) for case in cases] == expected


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
        assert ratios["pure_features"] == round(ratios["ratio"] * ratios["features"])
        assert ratios["pure_kept"] <= ratios["pure_tested"] <= ratios["pure_features"]
        if ratios["threshold"] == 0.7:
            assert row["monosemantic_ratio_untrained"] == ratios["ratio_untrained"] > 0
            assert row["held_out_purity"] == ratios["held_out_purity"]

"""Planted arrays through the protocols, and through the stages that judge choices."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from atlas.analyses.few_labels import draw_shots
from atlas.analyses.protocols import Labels, design
from atlas.errors import InputError
from atlas.files import write_json
from atlas.stages.selectors import JUDGED
from atlas.stages.shared.cells import Cell
from benchmarks.selectors import report
from tests.analyses.planted import planted_layers
from tests.analyses.stages import make_clips, run, run_stages, write_cost

CLASSES = np.arange(120) % 3
SPLITS = np.repeat(["train", "validation", "test"], [72, 24, 24])
FOLDS = np.repeat([0, 1, 2], [24, 36, 60])  # unequal, so that their mean is not the pooled score
CLIPS = [replace(c, fold=str(f)) for c, f in zip(make_clips(CLASSES, SPLITS), FOLDS, strict=True)]
LAYERS = planted_layers(CLASSES, [0.3, 0.6, 0.1])
PROBE = make_pipeline(StandardScaler(), LogisticRegression())


def verdicts(folder):
    found = run("selectors", folder, draws=3, seed=0)
    return {(row["selector"], row["shots"]): row for row in found["selectors"]}


def test_folds_reports_the_mean_of_scikit_learns_fold_scores(tmp_path):
    record = run_stages(tmp_path, CLIPS, LAYERS, protocol="folds")["record"]
    by_fold = np.array(
        [cross_val_score(PROBE, x, CLASSES, cv=PredefinedSplit(FOLDS)) for x in LAYERS]
    )
    assert [row["test_score"] for row in record["layers"]] == pytest.approx(by_fold.mean(axis=1))
    nested = by_fold[[fold["selected_layer"] for fold in record["folds"]], range(3)].mean()
    assert (record["score"], record["gain"]) == pytest.approx((nested, nested - by_fold[-1].mean()))
    assert "chosen anew in each of 3 folds" in record["summary"]
    assert verdicts(tmp_path)["probe", "all"]["gain"] == pytest.approx(record["gain"])
    rows = run("mixture", tmp_path)["mixture"]
    assert rows[0]["score"] == record["score"]


def test_the_judged_auto_is_what_select_does_with_those_labels_alone(tmp_path):
    layers = planted_layers(CLASSES, [0.5, 0.4, 0.6, 0.5, 0])
    test = run_stages(tmp_path, CLIPS, layers)["probes"]["test"]["scores"]
    rows = run("selectors", tmp_path, draws=1, seed=0)["selectors"]
    judged = {(row["selector"], row["shots"]): row["gain"] for row in rows}
    assert [shots for name, shots in judged if name == "auto"] == [0, *JUDGED, "all"]
    cell = Cell(tmp_path / "clean.zarr", tmp_path / "clips.csv")
    train, (seed,) = np.flatnonzero(cell.train), np.random.default_rng(0).integers(2**32, size=1)
    for shots in (0, 1, 3, 5, 20):
        drawn = draw_shots(cell.labels.classes[train], cell.labels.units[train], shots, seed)
        known = np.isin(np.arange(120), np.array(cell.order)[train[drawn]])
        clips = make_clips(np.where(known, CLASSES, -1), SPLITS)
        (folder := tmp_path / str(shots)).mkdir()
        record = run_stages(folder, clips, layers)["record"]
        picks = {"auto": record["selected_layer"], "probe": record["selectors"]["probe"]}
        for name in ("auto", "probe")[: 1 + (shots >= 5)]:
            assert judged[name, shots] == pytest.approx(test[picks[name]] - test[-1])


def test_the_benchmark_pools_any_study(tmp_path):
    made = run_stages(tmp_path, CLIPS, planted_layers(CLASSES, [0, 4, 0]))
    found = run("selectors", tmp_path, draws=1, seed=0, probe_draws=0)
    for place in ("a/metrics/e/birds", "b/metrics/e/my-speaker", "b/metrics/e/esc10-x"):
        cell = found | {"encoder": "e", "dataset": place.rpartition("/")[2]}
        write_json(tmp_path / place / "selectors.json", cell)
    scores = made["probes"]["test"]["scores"]
    one, both = ("\n".join(report([tmp_path / name for name in names])) for names in ("a", "ab"))
    assert f"| 0 | `auto` | 1 | 1.00 | {100 * (scores[1] - scores[2]):.1f} | 0.0 |" in one
    assert "| Pairs | All | Design | Judging | All but speaker |" in both
    assert "| 0 | `final` | 3 | 0.00" in both
    with pytest.raises(InputError, match="has no judged selectors"):
        list(report([tmp_path]))


def test_a_fold_plays_no_part_in_its_own_choice(tmp_path):
    first = run_stages(tmp_path, CLIPS, LAYERS, protocol="folds")["selection"]["rounds"]
    louder = planted_layers(CLASSES, [9, 0, 0], seed=5)
    layers = [np.where(FOLDS[:, None] == 2, a, b) for a, b in zip(louder, LAYERS, strict=True)]
    second = run_stages(tmp_path, CLIPS, layers, protocol="folds")["selection"]["rounds"]
    assert first[2] == second[2]
    assert first[0] != second[0]


def test_folds_without_a_fold_column_says_what_ran(tmp_path):
    record = run_stages(tmp_path, make_clips(CLASSES, SPLITS), LAYERS, protocol="folds")["record"]
    assert (record["protocol"], record["folds"]) == ("holdout", None)
    assert "'folds' does not apply" in record["warnings"][0]


def test_paper_pools_the_held_out_clips_and_lets_them_choose(tmp_path):
    record, train = (
        run_stages(tmp_path, CLIPS, LAYERS, protocol="paper")["record"],
        SPLITS == "train",
    )
    scores = [PROBE.fit(x[train], CLASSES[train]).score(x[~train], CLASSES[~train]) for x in LAYERS]
    assert [row["test_score"] for row in record["layers"]] == pytest.approx(scores)
    assert (record["selected_layer"], record["scored_clips"]) == (np.argmax(scores), 48)
    assert "flatters" in record["warnings"][0]
    # Fifty shots cover all of train, so the few-shot probe is the reference itself.
    assert verdicts(tmp_path)["few_shot", 50]["hit_at_1"] == 1


@pytest.mark.parametrize(("protocol", "layer"), [("holdout", 1), ("paper", 0)])
def test_only_paper_lets_the_test_clips_steer_selectors_and_exits(tmp_path, protocol, layer):
    # Layer 1 is clear on train and validation, and wrong on test. Layer 0 is fair on all.
    layers = planted_layers(CLASSES, [0.9, 5, 0])
    layers[1][SPLITS == "test"] = np.roll(layers[1][SPLITS == "test"], 1, axis=0)
    scores = run_stages(tmp_path, CLIPS, layers, protocol=protocol)["probes"]["test"]["scores"]
    assert verdicts(tmp_path)["few_shot", 20]["gain"] == pytest.approx(scores[layer] - scores[2])
    write_cost(tmp_path, [0.1, 0.5, 1])
    found = run("pruning", tmp_path, tolerances=[0, 1], cost_weights=[0, 9])
    assert [row["layer"] for row in found["exits"] + found["utility"]] == [layer, 0, layer, 0]
    assert found["utility"][1]["utility"] == pytest.approx(scores[0] - 0.9)
    assert found["losses"][0]["best_layer"] == 0


def test_a_layer_is_chosen_on_one_dataset_and_scored_on_the_other(tmp_path):
    folders, scores = [tmp_path / "early", tmp_path / "late"], []
    for folder, strengths in zip(folders, ([4, 0, 0], [0, 4, 0]), strict=True):
        made = run_stages(folder, CLIPS, planted_layers(CLASSES, strengths))
        scores.append(made["probes"]["test"]["scores"])
    probes, selections = ([f / name for f in folders] for name in ("probes.json", "selection.json"))
    given = {"datasets": ["early", "late"], "probes": probes, "selections": selections}
    rows = run("transfer", tmp_path, **given)["transfer"]
    assert [(row["source"], row["layer"], row["dataset"], row["score"]) for row in rows] == [
        ("late", 1, "early", scores[0][1]),
        ("early", 0, "late", scores[1][0]),
    ]
    assert all(row["gap_to_own"] > 0.4 for row in rows)


@pytest.mark.parametrize("proxy", [True, False])
def test_alignment_uses_a_target_column_or_says_that_it_is_a_proxy(tmp_path, proxy):
    run_stages(tmp_path, [replace(c, target="" if proxy else c.label) for c in CLIPS], LAYERS)
    found = run("separability", tmp_path, ridge=0.1, units=4, seed=0)
    rows = {
        (r["alignment_is_proxy"], r["targets"], r["alignment"] > 0.999)
        for r in found["separability"]
    }
    assert rows == {(True, 4, False) if proxy else (False, 3, True)}
    correlations = {row["measure"]: row["r"] for row in found["correlations"]}
    assert correlations["fisher"] > 0.5
    assert ("alignment_proxy" in correlations, "alignment" in correlations) == (proxy, not proxy)


def test_under_folds_an_exit_keeps_the_depth_that_it_pays_for(tmp_path):
    probed = run_stages(tmp_path, CLIPS, LAYERS, protocol="folds")["probes"]
    for one, layer in zip(probed["rounds"], [0, 0, 2], strict=True):
        one["validation"] = np.eye(3)[layer].tolist()
    write_json(tmp_path / "probes.json", probed)
    write_cost(tmp_path, [1 / 3, 2 / 3, 1])
    found = run("pruning", tmp_path, tolerances=[0], cost_weights=[0])
    for row in found["exits"] + found["utility"]:
        assert (row["kept_depth"], row["cost"]) == pytest.approx((5 / 9, 5 / 9))


def test_a_group_in_two_folds_and_a_clip_in_none_are_named():
    units = np.array([0, 1, 0, 2, 3])
    labels = Labels(np.array([0, 1, 0, 1, 0]), np.full(5, "train"), units)
    shared, outside = design(labels, "folds", ["1", "1", "2", "2", ""]).warnings
    assert (shared.check, outside.check) == ("groups_in_two_folds", "clips_without_fold")
    assert ": 1, with 2 clips" in shared
    assert "every fold: 1." in outside

"""What every task that reads pooled vectors must do, on planted layers and on a tiny encoder."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.special import expit, logit
from scipy.stats import spearmanr
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    f1_score,
    mean_absolute_error,
    r2_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from atlas import CutEncoder, InputError, LayerSelector, export_encoder
from atlas.analyses.calibration import temperature_of
from atlas.analyses.readout import Readout
from atlas.analyses.ridge import PENALTIES
from atlas.analyses.tuning import Candidate, Choice, Tuner
from atlas.files import read_json, write_json
from atlas.stages.shared.cells import Cell
from atlas.tasks import TASKS
from tests.analyses.stages import make_clips, run, run_stages, write_cost
from tests.export.helpers import RECORD, command, make_results, read_rows, run_card, write_table
from tests.sounds import write_wav

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COUNT = 90
CAUSES = np.random.default_rng(0).normal(size=(COUNT, 3))
TEST = np.arange(COUNT) % 3 == 0
SPLITS = np.where(TEST, "test", "train")
TAGS = ["<b>", "=a()", "é, f"]
HAS = CAUSES > 0.3
TRUTH = {"classify": HAS[:, 0].astype(int), "regress": (9 * CAUSES[:, 0]).round(3), "tag": HAS}
LISTS = [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in HAS]
LABELS = {task: list(map(str, TRUTH[task])) for task in TRUTH}
LABELS["tag"] = [";".join(tags) or "none" for tags in LISTS]
ORACLES = {"classify": accuracy_score, "regress": r2_score, "tag": average_precision_score}
POOLED = [name for name, task in TASKS.items() if not task.reads_frames]
every_task = pytest.mark.parametrize("task", POOLED)
of_values = pytest.mark.parametrize("task", ["regress", "tag"])


def planted(strengths=(0, 2, 0.4)):
    rng = np.random.default_rng(1)
    signal = CAUSES @ rng.normal(size=(3, 8))
    return [(x * signal + rng.normal(size=(COUNT, 8))).astype(np.float32) for x in strengths]


def record_of(folder, task, labels=None, splits=SPLITS, layers=None, **how):
    folder.mkdir(exist_ok=True)
    clips = [
        replace(clip, label=label, fold=str(n % 3))
        for n, (clip, label) in enumerate(
            zip(make_clips([0] * COUNT, splits), labels or LABELS[task], strict=True)
        )
    ]
    metric = TASKS[task].metrics[0].name
    return run_stages(folder, clips, layers or planted(), metric=metric, **how)["record"]


def checks_of(record):
    return {check["name"] for check in record["checks"]}


def plain_answers(task, x, test):
    """Return what scikit-learn's own heads answer."""
    x, y = x.astype(float), TRUTH[task]

    def fitted(model, y):
        return make_pipeline(StandardScaler(), model).fit(x[~test], y[~test])

    if task == "tag":
        return np.array(
            [fitted(LogisticRegression(), t).predict_proba(x[test])[:, 1] for t in y.T]
        ).T
    return fitted(RidgeCV(PENALTIES) if task == "regress" else LogisticRegression(), y).predict(
        x[test]
    )


def plain_score(task, x, test=TEST):
    return ORACLES[task](TRUTH[task][test], plain_answers(task, x, test))


@every_task
def test_the_planted_layer_is_chosen_and_scored_as_by_scikit_learn(task, tmp_path):
    record = record_of(tmp_path, task)
    assert (record["selected_layer"], record["method"], record["warnings"]) == (1, "probe", [])
    expected = [plain_score(task, x) for x in planted()]
    assert [row["test_score"] for row in record["layers"]] == pytest.approx(expected)
    assert f"{TASKS[task].metrics[0].title} {expected[1]:.2f}" in record["summary"]


@every_task
def test_folds_are_rotated(task, tmp_path):
    record, folds = record_of(tmp_path, task, protocol="folds"), np.arange(COUNT) % 3
    expected = [plain_score(task, planted()[1], folds == fold) for fold in range(3)]
    assert [fold["score"] for fold in record["folds"]] == pytest.approx(expected)
    assert record["score"] == pytest.approx(np.mean(expected))


@every_task
def test_the_test_split_chooses_nothing(task, tmp_path):
    def choices(record):
        figures = [(row["validation_score"], row["evidence"]) for row in record["layers"]]
        thresholds = [row["threshold"] for row in record.get("tags", ())]
        return record["selectors"], figures, thresholds

    labels = np.where(TEST, np.take(LABELS[task], np.arange(COUNT) % 7), LABELS[task]).tolist()
    layers = [np.where(TEST[:, None], x[::-1] * 3, x) for x in planted()]
    other = record_of(tmp_path / "other", task, labels, layers=layers)
    assert choices(other) == choices(record_of(tmp_path, task))


@every_task
def test_a_few_labels_choose_by_evidence_and_none_give_a_proposal(task, tmp_path):
    few = record_of(tmp_path, task, LABELS[task][:14] + [""] * (COUNT - 14))
    assert (few["selected_layer"], few["method"]) == (1, "evidence")
    none = record_of(tmp_path / "none", task, [""] * COUNT)
    assert (none["proposal"], none["score"]) == (True, None)


@every_task
def test_layers_of_noise_are_doubted(task, tmp_path):
    record = record_of(tmp_path, task, layers=planted((0, 0)))
    assert "no_better_than_chance" in checks_of(record)


@of_values
def test_held_out_clips_of_one_label_neither_choose_nor_score(task, tmp_path):
    splits = np.array(["train"] * 80 + ["validation"] * 5 + ["test"] * 5)
    record = record_of(tmp_path, task, LABELS[task][:80] + LABELS[task][:1] * 10, splits)
    assert (record["score"], record["validated_by"]) == (None, "cross-validation")


def test_errors_stand_beside_r2(tmp_path):
    record, y = record_of(tmp_path, "regress"), TRUTH["regress"]
    answers, mean = plain_answers("regress", planted()[1], TEST), np.full(30, y[~TEST].mean())
    assert record["mae"] == pytest.approx(mean_absolute_error(y[TEST], answers))
    assert record["spearman"] == pytest.approx(spearmanr(y[TEST], answers).statistic)
    assert record["baseline_score"] == pytest.approx(r2_score(y[TEST], mean))
    assert record["baseline_mae"] == pytest.approx(mean_absolute_error(y[TEST], mean))
    assert f"an error of {record['baseline_mae']:.3g}." in record["summary"]


def test_each_tag_has_its_figures(tmp_path):
    record = record_of(tmp_path, "tag")
    answers, rows = plain_answers("tag", planted()[1], TEST), record["tags"]
    expected = average_precision_score(HAS[TEST], answers, average=None)
    assert [row["average_precision"] for row in rows] == pytest.approx(expected)
    cell = Cell(tmp_path / "clean.zarr", tmp_path / "clips.csv")
    probe = cell.task.learner(cell.metric, 1).finished(cell.layer(1), cell.labels, 5, 0)
    said = expit(logit(answers) / temperature_of(probe)) >= [row["threshold"] for row in rows]
    assert [row["f1"] for row in rows] == pytest.approx(f1_score(HAS[TEST], said, average=None))
    assert record["baseline_score"] == pytest.approx(HAS[TEST].mean())
    assert f"prevalence scores {HAS[TEST].mean():.2f}" in record["summary"]


def test_tags_that_test_lacks_or_barely_has_are_named(tmp_path):
    labels = ["x;y", "x;y;z", *LABELS["tag"][2:]]
    record = record_of(tmp_path, "tag", labels)
    assert {"tags_not_in_test", "rare_test_tags"} <= checks_of(record)
    scored = [row["average_precision"] for row in record["tags"]]
    assert (scored.count(None), record["score"]) == (
        1,
        pytest.approx(np.mean([*filter(None, scored)])),
    )


@every_task
def test_a_mixture_leans_on_the_planted_layer_and_the_page_is_drawn(task, tmp_path):
    record_of(tmp_path, task)
    found = run("mixture", tmp_path)
    weights = [row["weight"] for row in found["mixture_weights"] if row["readout"] == "full"]
    assert np.argmax(weights) == 1
    assert found["mixture"][-1]["score"] == pytest.approx(found["mixture"][0]["score"], abs=0.1)
    write_cost(tmp_path, [0.2, 0.6, 1.0])
    lists = {"scores": None, "answers": [], "analyses": [], "by_layer": []}
    run("page", tmp_path, encoder="e", dataset="d", out=tmp_path / "page", **lists)
    page = (tmp_path / "page/index.html").read_text()
    titles = {"classify": "Confusion", "regress": "against true", "tag": "precision by tag"}
    assert titles[task] in page
    assert ("accuracy" in page) == (task == "classify")
    assert "<th><b>" not in page


def test_scores_of_different_tasks_are_not_pooled(tmp_path):
    records = [record_of(tmp_path / task, task) for task in ("regress", "classify")]
    probes = [tmp_path / task / "probes.json" for task in ("regress", "classify")]
    found = run("depths", tmp_path, datasets=["ages", "calls"], probes=probes, resamples=9, seed=0)
    assert (found["left_out"], found["mean_peaks"][0]["score"]) == (["ages"], records[1]["score"])
    events = read_json(probes[0]) | {"test": None, "unprobed": TASKS["detect"].without_probes}
    write_json(probes[0], events)
    found = run("depths", tmp_path, datasets=["song", "calls"], probes=probes, resamples=9, seed=0)
    assert found["left_out"] == ["song"]


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    """Each cause sets the level of one tone."""
    folder, time = tmp_path_factory.mktemp("tones"), np.arange(1600) / 16000
    waves = 0.02 * np.exp(CAUSES) @ np.sin(2 * np.pi * np.outer([300, 1500, 4000], time))
    return [write_wav(folder / f"{n}.wav", wave) for n, wave in enumerate(waves)]


@of_values
def test_an_export_answers_alike_by_card_class_and_command(task, audio, tiny_wav2vec2, tmp_path):
    rows = zip(audio, LABELS[task], SPLITS, strict=True)
    table = write_table(tmp_path / "set.csv", ["path", "label", "split"], rows)
    record = read_json(make_results(tmp_path, tiny_wav2vec2, table) / RECORD)
    export_encoder(tmp_path, "enc", tmp_path / "cut")
    model, clips = CutEncoder(tmp_path / "cut"), np.array(audio)[TEST].tolist()
    answers, function = model.predict(clips), run_card(tmp_path / "cut")[task]
    by_card = [function(wavfile.read(path)[1] / 32768, 16000) for path in clips]
    assert command("embed", tmp_path / "cut", table, "-o", tmp_path / "out.zarr") == 0
    cells = np.array([row["prediction"] for row in read_rows(tmp_path / "out.predictions.csv")])
    if task == "regress":
        assert r2_score(TRUTH[task][TEST], answers) == pytest.approx(record["score"], abs=1e-3)
        assert by_card == pytest.approx(answers, abs=0.02)
        assert cells[TEST].astype(float) == pytest.approx(answers, abs=0.02)
        with pytest.raises(InputError, match="gives no probabilities"):
            model.predict_proba(clips)
        return
    odds = model.predict_proba(clips)
    assert average_precision_score(HAS[TEST], odds) == pytest.approx(record["score"], abs=1e-3)
    said = odds >= [row["threshold"] for row in record["tags"]]
    assert by_card == answers == [np.array(TAGS)[row].tolist() for row in said]
    assert [cell.replace("'=", "=") for cell in cells[TEST]] == [
        ";".join(x) or "none" for x in answers
    ]
    assert not any(cell.startswith("=") for cell in cells)


@pytest.fixture
def selector(tiny_wav2vec2, audio):
    how = {"precision": "float32", "settings": {"bootstrap": {"resamples": 100}}}
    return LayerSelector(tiny_wav2vec2, cache=audio[0].parent / "cache", verbose=False, **how)


@every_task
def test_a_tuned_selector_and_its_export_score_as_the_record_does(
    task, selector, audio, tmp_path, monkeypatch
):
    chosen = Choice(Candidate(Readout((0, 1), ("mean", "std")), 0.01), 1, 0)
    monkeypatch.setattr(Tuner, "choose", lambda *_: chosen)
    how = {"tune": True, "selection": {"method": "third"}, **selector.settings}
    selector.set_params(task=task, settings=how).fit(audio, TRUTH[task], splits=SPLITS)
    clips, score = np.array(audio)[TEST].tolist(), selector.record_["tuned"]["score"]
    assert selector.score(clips, TRUTH[task][TEST]) == pytest.approx(score, abs=1e-3)
    assert selector.export(tmp_path / "cut")["tuned"]["scores"]["test_score"] == pytest.approx(
        score
    )
    method = "predict" if task == "regress" else "predict_proba"
    ours, shipped = (
        getattr(x, method)(clips[:3]) for x in (selector, CutEncoder(tmp_path / "cut"))
    )
    np.testing.assert_allclose(shipped, ours, atol=1e-3)


@every_task
def test_a_selector_scores_as_its_record_does(task, selector, audio):
    selector.set_params(task=task)
    assert (is_regressor(selector), is_classifier(selector)) == (
        task == "regress",
        task != "regress",
    )
    assert hasattr(selector, "predict_proba") == (task != "regress")
    selector, clips = clone(selector).fit(audio, TRUTH[task], splits=SPLITS), np.array(audio)[TEST]
    score, truth = selector.score(clips, TRUTH[task][TEST]), TRUTH[task][TEST]
    assert score == pytest.approx(selector.record_["score"], abs=1e-3)
    answers = selector.predict_proba(clips) if task == "tag" else selector.predict(clips)
    assert score == pytest.approx(ORACLES[task](truth, answers))
    assert selector.predict(clips).shape == truth.shape


def test_tags_come_back_in_the_form_that_they_were_given(selector, audio):
    import pandas as pd

    numbered = [[{"<b>": 10, "=a()": 9, "é, f": 2}[tag] for tag in tags] for tags in LISTS]
    by_list = clone(selector).fit(audio, numbered, splits=SPLITS)
    frame = pd.DataFrame(np.c_[HAS, np.zeros(COUNT)], columns=["z", "y", "x", "never"])
    by_frame = selector.fit(audio, frame, splits=SPLITS)
    assert (by_list.classes_.tolist(), [*by_frame.classes_]) == ([2, 9, 10], [*frame])
    odds = np.c_[by_list.predict_proba(audio)[:, ::-1], np.zeros(COUNT)]
    assert by_frame.predict_proba(audio) == pytest.approx(odds)
    assert by_list.score(audio, numbered) == pytest.approx(by_frame.score(audio, frame))
    assert {tag for tags in by_list.predict(audio) for tag in tags} == {2, 9, 10}
    alone = average_precision_score(HAS[:, 1], odds[:, 1])
    assert by_frame.score(audio, frame[["y"]]) == pytest.approx(alone)
    one = selector.set_params(task="tag").fit(audio, frame[["y"]], splits=SPLITS)
    assert (one.classes_.tolist(), one.predict(audio).shape) == (["y"], (COUNT, 1))


@pytest.mark.parametrize(
    ("task", "y", "message"),
    [
        ("regress", [np.inf, *TRUTH["regress"][1:]], "not a finite number"),
        ("regress", CAUSES, "several numbers for each clip"),
        (None, CAUSES.round().astype(int), "several numbers for each clip"),
        ("tag", 2 * HAS - 1, "holds only 0 and 1"),
        ("classify", HAS, "several"),
        ("tag", np.where(np.eye(COUNT, 3), np.nan, HAS), r"y\[0\] is partly missing"),
        ("transcribe", None, "cannot transcribe"),
        ("regression", None, "regress"),
    ],
)
def test_a_selector_refuses_labels_that_do_not_fit(task, y, message, selector, audio):
    with pytest.raises(InputError, match=message):
        selector.set_params(task=task).fit(audio, y)

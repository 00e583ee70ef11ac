import copy
import os
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import wavfile
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from atlas import CutEncoder, InputError, LayerSelector, export_encoder
from atlas.encoders import extraction
from atlas.inputs import as_class, as_text
from atlas.recall import SharedFolder
from tests.export.helpers import make_results, write_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def corpus(demo_audio):
    paths = sorted(demo_audio.glob("*/*.wav"))
    return paths, [wavfile.read(path)[1] for path in paths], [path.parent.name for path in paths]


@pytest.fixture
def selector(tiny_wav2vec2):
    return LayerSelector(tiny_wav2vec2, sample_rate=16000, device="cpu", verbose=False)


@pytest.fixture
def bfloat16(monkeypatch):
    """Pretend that the hardware has it, or lacks it."""
    return lambda has: monkeypatch.setattr("atlas.encoders.hardware.has_bfloat16", lambda _: has)


def test_a_folder_paths_and_arrays_give_one_answer(selector, demo_audio, corpus):
    paths, arrays, labels = corpus
    expected = clone(selector).fit(demo_audio)
    for clips in (paths, arrays, np.array(arrays) / 32768):
        fitted = clone(selector).fit(clips, labels)
        assert fitted.record_["layers"] == expected.record_["layers"]
        assert np.allclose(fitted.transform(clips), expected.transform(demo_audio), atol=1e-5)


def test_predictions_give_the_records_test_score(selector, corpus, tmp_path):
    _, arrays, names = corpus
    labels = np.array([{"rising": 10, "falling": 9, "warbling": -1}.get(n, 2) for n in names])
    test = np.arange(40) % 10 >= 6
    selector.fit(arrays, labels, splits=np.where(test, "test", "train"))
    assert selector.classes_.tolist() == [-1, 2, 9, 10]
    score = selector.score(np.array(arrays)[test], labels[test])
    assert score == selector.record_["layers"][selector.layer_]["test_score"]
    assert selector.export(tmp_path / "cut")["classes"] == ["-1", "2", "9", "10"]
    odds = CutEncoder(tmp_path / "cut", sample_rate=16000, device="cpu").predict_proba(arrays[::9])
    np.testing.assert_allclose(odds, selector.predict_proba(arrays[::9]), atol=1e-4)


def test_a_score_does_not_depend_on_the_labels_type(selector, corpus, monkeypatch):
    _, arrays, names = corpus
    truth = np.array([name == "rising" for name in names])
    selector.fit(arrays, truth.astype(np.float32))
    assert selector.classes_.tolist() == [0, 1]
    answers = selector.predict(arrays)
    expected, numbers = np.mean(answers == truth), truth.astype(int)
    assert expected > 0.5
    monkeypatch.setattr(selector, "predict", lambda _: answers)
    kinds = [numbers.astype(kind) for kind in (np.float16, np.float32, float, np.uint8, str, bytes)]
    for labels in (truth, truth.astype(str), kinds[2].astype(str), torch.tensor(truth), *kinds):
        assert selector.score(arrays, labels) == expected
    with pytest.warns(UserWarning, match=r"label in y \(falling, .* class \(0, 1\)"):
        assert selector.score(arrays, names) == 0


def test_a_label_is_matched_by_its_number_only_where_one_class_has_it():
    assert as_class(as_text(float(np.float32(0.1))), {"0.1", "0.2"}) == "0.1"
    assert as_class("16777217", {"16777216"}) == "16777217"
    assert as_class("1", {"01", "001"}) == "1"


def test_transform_gives_the_chosen_layer_of_plain_transformers(selector, corpus, tiny_wav2vec2):
    from transformers import AutoFeatureExtractor, AutoModel

    paths, arrays, _ = corpus
    settings = {"selection": {"method": "middle"}}
    selector.set_params(precision="float32", max_seconds=0.25, settings=settings).fit(paths)
    wave = arrays[0][:4000] / 32768
    preprocess = AutoFeatureExtractor.from_pretrained(tiny_wav2vec2)
    inputs = preprocess(wave, sampling_rate=16000, return_tensors="pt")
    states = AutoModel.from_pretrained(tiny_wav2vec2)(**inputs, output_hidden_states=True)
    expected = states.hidden_states[1].mean(dim=1).detach().numpy()
    assert np.allclose(selector.transform(arrays[:1]), expected, atol=1e-4)
    assert np.allclose(copy.deepcopy(selector).transform(paths[:1]), expected, atol=1e-4)


def test_a_mixed_fit_in_float32_stays_in_float32(selector, corpus, bfloat16, recwarn):
    paths, _, labels = corpus
    bfloat16(False)
    selector.set_params(precision="mixed").fit(paths, labels)
    assert selector.record_["settings"]["dtype"] == "float32"
    vectors, answers = selector.transform(paths), selector.predict(paths)
    bfloat16(True)
    moved = pickle.loads(pickle.dumps(selector))
    np.testing.assert_array_equal(moved.transform(paths), vectors)
    np.testing.assert_array_equal(moved.predict(paths), answers)
    assert not [warning for warning in recwarn if "float32" in str(warning.message)]


def test_it_warns_where_the_hardware_lacks_the_fits_number_format(selector, corpus, bfloat16):
    paths, _, labels = corpus
    bfloat16(True)
    selector.set_params(precision="mixed").fit(paths, labels)
    bfloat16(False)
    with pytest.warns(UserWarning, match="fit used bfloat16, and this one uses float32"):
        selector.predict(paths[:1])


def test_a_table_to_predict_needs_no_label_column(selector, corpus, tmp_path):
    paths, _, labels = corpus
    rows, unseen = zip(paths, labels, strict=True), paths[::-7]
    labelled = write_table(tmp_path / "labelled.csv", ["path", "species"], rows)
    bare = write_table(tmp_path / "bare.csv", ["path"], [[path] for path in unseen])
    selector.set_params(label="species").fit(labelled)
    assert selector.classes_.tolist() == sorted(set(labels))
    np.testing.assert_array_equal(selector.transform(bare), selector.transform(unseen))
    assert selector.predict(bare).tolist() == selector.predict(unseen).tolist()


@pytest.mark.parametrize("column", ["groups", "split"])
def test_the_label_column_may_have_a_name_that_means_something_else(
    selector, corpus, tmp_path, column
):
    paths, _, labels = corpus
    table = write_table(tmp_path / "clips.csv", ["path", column], zip(paths, labels, strict=True))
    selector.set_params(label=column).fit(table)
    np.testing.assert_array_equal(selector.transform(table), selector.transform(paths))
    assert selector.predict(table).tolist() == selector.predict(paths).tolist()


@pytest.mark.parametrize("precision", ["float32", "mixed"])
def test_it_agrees_with_the_export_of_the_same_run(selector, demo_audio, tmp_path, precision):
    settings = {"bootstrap": {"resamples": 100}, "probe": {"c": 0.5, "folds": 2}}
    how, crop = {"precision": precision, "seed": 3}, {"max_seconds": 0.3}
    make_results(tmp_path, selector.encoder, demo_audio, dataset=crop, **how, **settings)
    export_encoder(tmp_path, "enc", tmp_path / "cut")
    cut = CutEncoder(tmp_path / "cut", device="cpu")
    selector.set_params(**how, **crop, settings=settings).fit(demo_audio)
    assert (selector.layer_, selector.classes_.tolist()) == (cut.layer, cut.classes)
    assert selector.record_["score"] == cut.manifest["scores"]["test_score"]
    np.testing.assert_allclose(selector.transform(demo_audio), cut.transform(demo_audio), atol=1e-6)
    assert selector.predict(demo_audio).tolist() == cut.predict(demo_audio).tolist()
    odds = cut.predict_proba(demo_audio)
    np.testing.assert_allclose(selector.predict_proba(demo_audio), odds, atol=1e-4)
    own = pickle.loads(pickle.dumps(selector)).export(tmp_path / "own")
    for key in ("layer", "width", "classes", "scores", "settings", "train_clips", "method"):
        assert own[key] == cut.manifest[key]
    exported = CutEncoder(tmp_path / "own", device="cpu")
    np.testing.assert_allclose(exported.predict_proba(demo_audio), odds, atol=1e-4)
    with pytest.raises(InputError, match="exists and is not an export"):
        selector.export(tmp_path)


def test_missing_labels_choose_the_selector(selector, corpus):
    paths, _, labels = corpus
    few = [label if row % 10 < 2 else [None, np.nan][row % 2] for row, label in enumerate(labels)]
    assert selector.fit(paths, few).record_["method"] == "evidence"
    assert selector.classes_.tolist() == sorted(set(labels))
    assert selector.score(paths, few) == selector.score(
        paths[::10] + paths[1::10], labels[::10] * 2
    )
    assert selector.fit(paths).record_["method"] == "prior"
    with pytest.raises(InputError, match="without labels"):
        selector.predict(paths)


def test_it_is_a_step_of_a_pipeline_and_passes_on_warnings(selector, corpus):
    paths, _, labels = corpus
    with pytest.raises(NotFittedError):
        selector.transform(paths)
    with pytest.warns(UserWarning, match="only 40 clips"):
        pipeline = make_pipeline(selector, KNeighborsClassifier(1)).fit(paths, labels)
    assert pipeline.predict(paths[::7]).tolist() == labels[::7]


@pytest.fixture
def encoded(monkeypatch):
    """The names of the clips that go through the encoder, once for each time."""
    names, pool = [], extraction._pool

    def counted(encoder, last_layer, batch):
        names.extend(window.name for window in batch)
        return pool(encoder, last_layer, batch)

    monkeypatch.setattr(extraction, "_pool", counted)
    return names


def test_folds_are_scored_as_a_classifiers_are_and_share_their_vectors(selector, corpus, encoded):
    _, arrays, names = corpus
    labels, scoring = np.array(names), ["accuracy", "neg_log_loss", "roc_auc_ovr"]
    how = {"cv": 2, "scoring": scoring, "return_estimator": True, "error_score": "raise"}
    found = cross_validate(selector, arrays, labels, **how)
    # The first fold's held-out clips are new to the cache, for predict and for predict_proba.
    assert len(encoded) <= 40 + 2 * 20
    (_, held), _ = StratifiedKFold(2).split(arrays, labels)
    alone = copy.deepcopy(found["estimator"][0])  # it has no cache, and runs the encoder
    odds = alone.predict_proba([arrays[row] for row in held])
    assert found["test_neg_log_loss"][0] == pytest.approx(-log_loss(labels[held], odds), abs=1e-3)
    area = roc_auc_score(labels[held], odds, multi_class="ovr")
    assert found["test_roc_auc_ovr"][0] == pytest.approx(area)

    encoded.clear()
    clips = pd.Series(arrays, index=range(100, 140))
    grid = {"kneighborsclassifier__n_neighbors": [1]}
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(selector, KNeighborsClassifier())
        search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise")
        best = search.fit(clips, labels == "rising").best_estimator_
        frame = best[0].transform(clips[::-9])
    assert (encoded, frame.index.tolist()) == ([], [139, 130, 121, 112, 103])
    assert frame.columns.tolist() == best[:1].get_feature_names_out().tolist()
    again = copy.deepcopy(best[0]).set_output(transform="pandas").transform(clips[::-9])
    pd.testing.assert_frame_equal(frame, again, atol=1e-4)


def test_a_shared_folder_goes_with_its_owner_and_only_workers_borrow_it():
    path = (shared := SharedFolder()).path()
    assert pickle.loads(pickle.dumps(shared)).existing is None
    assert SharedFolder(path, os.getppid()).path() == path
    assert os.path.isdir(path)
    del shared
    assert not os.path.exists(path)


@pytest.mark.parametrize(
    ("parameters", "clips", "labels", "cause"),
    [
        ({"sample_rate": None}, [np.zeros(800)] * 4, None, "sample_rate"),
        ({}, [np.zeros((2, 800))] * 4, None, r"X\[0\] has the shape"),
        ({}, [np.zeros(800, np.int32)] * 4, None, "int32"),
        ({}, [np.zeros(800)] * 4, ["a", "b"], "y has 2 entries for 4 clips"),
        ({}, {"a.wav", "b.wav"}, None, "X must be a list"),
        ({}, ["a.wav"], {"a.wav": "dog"}, "y must be a list"),
        ({"label": "species"}, ["a.wav"], None, "With a list, pass y"),
        ({}, [], None, "X has 0 entries"),
        ({}, "folder", ["a"], "has its own labels"),
        ({"settings": {"probes": {}}}, "folder", None, "Did you mean 'probe'"),
        ({"precision": "half"}, "folder", None, "precision"),
    ],
)
def test_wrong_input_names_its_cause(selector, parameters, clips, labels, cause):
    with pytest.raises(InputError, match=cause):
        selector.set_params(**parameters).fit(clips, labels)

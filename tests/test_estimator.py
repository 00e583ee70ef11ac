import copy

import numpy as np
import pytest
from scipy.io import wavfile
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from atlas import InputError, LayerSelector

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def corpus(demo_audio):
    paths = sorted(demo_audio.glob("*/*.wav"))
    return paths, [wavfile.read(path)[1] for path in paths], [path.parent.name for path in paths]


@pytest.fixture
def selector(tiny_wav2vec2):
    return LayerSelector(tiny_wav2vec2, sample_rate=16000, device="cpu", verbose=False)


def test_a_folder_paths_and_arrays_give_one_answer(selector, demo_audio, corpus):
    paths, arrays, labels = corpus
    expected = clone(selector).fit(demo_audio)
    for clips in (paths, arrays, np.array(arrays) / 32768):
        fitted = clone(selector).fit(clips, labels)
        assert fitted.record_["layers"] == expected.record_["layers"]
        assert np.allclose(fitted.transform(clips), expected.transform(demo_audio), atol=1e-5)


def test_predictions_give_the_records_test_score(selector, corpus):
    _, arrays, names = corpus
    labels = np.array([{"rising": 10, "falling": 9, "warbling": -1}.get(n, 2) for n in names])
    test = np.arange(40) % 10 >= 6
    selector.fit(arrays, labels, splits=np.where(test, "test", "train"))
    assert selector.classes_.tolist() == [-1, 2, 9, 10]
    score = selector.score(np.array(arrays)[test], labels[test])
    assert score == selector.record_["layers"][selector.layer_]["test_score"]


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


def test_missing_labels_choose_the_selector(selector, corpus):
    paths, _, labels = corpus
    few = [label if row % 10 < 2 else [None, np.nan][row % 2] for row, label in enumerate(labels)]
    assert selector.fit(paths, few).record_["method"] == "evidence"
    assert selector.classes_.tolist() == sorted(set(labels))
    assert selector.score(paths, few) == selector.score(
        paths[::10] + paths[1::10], labels[::10] * 2
    )
    assert selector.fit(paths).record_["method"] == "geometry"
    with pytest.raises(InputError, match="without labels"):
        selector.predict(paths)


def test_it_is_a_step_of_a_pipeline_and_passes_on_warnings(selector, corpus):
    paths, _, labels = corpus
    with pytest.raises(NotFittedError):
        selector.transform(paths)
    with pytest.warns(UserWarning, match="only 40 clips"):
        pipeline = make_pipeline(selector, KNeighborsClassifier(1)).fit(paths, labels)
    assert pipeline.predict(paths[::7]).tolist() == labels[::7]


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

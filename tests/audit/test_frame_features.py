"""The frame features of a tiny encoder, on synthetic audio with a planted beep."""

import re
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.signal import butter, sosfilt
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score

from atlas import FrameSae, InputError, load_sae
from atlas.analyses.moments import Run, describe
from atlas.audio import load_audio
from atlas.config import Config
from atlas.corpora.clips import read_clips
from atlas.corpora.discover import list_dataset
from atlas.encoders.base import Encoder
from atlas.encoders.checkpoints import fetch_checkpoint
from atlas.encoders.timeline import stream_frames
from atlas.estimator import run_stages
from atlas.report.progress import Display
from atlas.stages.frame_features import FrameFeaturesResult
from atlas.stages.shared.hearing import hear, joined
from atlas.stores.saes import save_sae
from tests.analyses.stages import run
from tests.audit.planted_frames import frame_features
from tests.checkpoints import save_checkpoint
from tests.export.helpers import read_rows, write_table
from tests.sounds import RATE, noise, tone, write_wav

CONTRACT = "class,rank,feature,clip_id,start,end,activation"
FAR = 40  # seconds into the recording, at which its first span starts


def audit(folder, encoder, table, task=None, **budget):
    given = {"encoders": [str(encoder)], "datasets": [{"path": str(table), "task": task}]}
    own = {"k": 4, "first_k": 8, "min_steps": 200, "batch_size": 128, "learning_rate": 0.01}
    config = Config(
        **given, precision="float32", bootstrap={"resamples": 100}, frame_features=own | budget
    )
    folder.mkdir(exist_ok=True)
    run_stages(config, list_dataset(config.datasets[0]), folder, "cpu", Display(StringIO()))
    own = vars(config.frame_features) | {"recipe": config.frame_features.recipe("holdout")}
    own |= {name: folder / f"{name}.csv" for name in ("features", "moments")}
    own |= {"saes": folder / "frames", "seeds": [0], "min_support": 2}
    return run("frame_features", folder, **own, precision="float32", options="padded")


def write_spans(folder, label=lambda n: "ab"[n % 2]):
    """Spans of one recording. The beep is in the even ones of train, and the odd ones of test.

    A loud noise ends each, or else the encoder's scaling would spread the beep over its span.
    """
    rng, wave, beeps, rows = np.random.default_rng(0), 0.02 * noise(0, FAR + 40), {}, []
    for n in range(40):
        start = FAR + n
        wave[round((start + 0.7) * RATE) :][: RATE // 5] += rng.uniform(0.5, 1.9) * noise(n, 0.2)
        if n % 2 == (n >= 28):
            first = start * RATE + 320 * rng.integers(2, 22)
            wave[first : first + RATE // 5] += tone(2000, 0.2)
            beeps[start] = first / RATE
        rows.append(["long.wav", start, start + 0.9, label(n), "test" if n >= 28 else "train", n])
    write_wav(folder / "long.wav", wave)
    header = ["path", "start", "end", "label", "split", "group"]
    return write_table(folder / "spans.csv", header, rows), beeps


@pytest.fixture(scope="module")
def planted(tmp_path_factory, tiny_wav2vec2):
    folder = tmp_path_factory.mktemp("planted")
    table, beeps = write_spans(folder)
    audit(folder, tiny_wav2vec2, table, "classify")
    return folder, beeps, FrameFeaturesResult.read(folder / "frame_features.json")


@pytest.fixture(scope="module")
def encoder(tiny_wav2vec2):
    return fetch_checkpoint(str(tiny_wav2vec2)).load(torch.device("cpu"), torch.float32)


def test_a_planted_beep_is_found_with_times_from_the_files_start(planted):
    folder, beeps, found = planted
    assert (folder / "moments.csv").read_text().splitlines()[0] == CONTRACT
    own, odd = found.odd_sounds[0]
    assert (own.label, odd.share, odd.other_share) == ("a", 1, 0)
    assert (odd.held_out_share, odd.held_out_other_share) == (0, 1)
    assert found.features[0].feature == odd.feature
    rows = [row for row in read_rows(folder / "moments.csv") if row["class"] == "a"]
    assert [int(row["rank"]) for row in rows] == sorted([1, 2, 3, 4, 5] * 5)
    times = np.array([(row["start"], row["end"]) for row in rows], float)
    assert times.max() < FAR + 28  # of train
    middles = np.array([beeps[int(start)] + 0.1 for start, _ in times])
    on_it = (np.abs(times.mean(axis=1) - middles) < 0.1).reshape(5, 5).all(axis=1)
    assert on_it.any()
    assert own.features[on_it.argmax()].description.startswith("tonal, near 2 kHz")
    assert len(read_rows(folder / "features.csv")) == round(96 * (1 - found.sae.dead_share))


def test_a_saved_sae_gives_the_activations_and_the_scores_of_the_audit(planted, encoder):
    folder, _, found = planted
    model, clips = FrameSae(folder / "frames"), read_clips(folder / "clips.csv")
    heard = dict(zip(clips, model.activations(folder / "spans.csv"), strict=True))
    for feature in found.features[:10]:
        for moment in feature.moments:
            times, codes = next(heard[clip] for clip in clips if clip.clip_id == moment.clip_id)
            curve = codes[:, [feature.feature]].toarray()[:, 0]
            assert curve.max() == pytest.approx(moment.activation, abs=1e-4)
            assert moment.start < times[curve.argmax()] < moment.end
            traced = 100 * curve[times > moment.trace_start][: len(moment.trace)] / curve.max()
            assert moment.trace == pytest.approx(traced, abs=1)

    def frames(clip):
        wave = load_audio(Path(clip.path), RATE)[round(clip.start * RATE) : round(clip.end * RATE)]
        return next(stream_frames(encoder, "", [wave], [found.layer])).layers[found.layer]

    train, test = (
        np.concatenate([frames(clip) for clip in clips if clip.split == split])
        for split in ("train", "test")
    )
    assert (found.sae.frames, found.sae.held_out_frames) == (len(train), len(test))
    pca = PCA(4).fit(train)
    rebuilt = model.sae.reconstruct(test), pca.inverse_transform(pca.transform(test))
    expected = [r2_score(test, x, multioutput="variance_weighted") for x in rebuilt]
    assert [found.sae.r2_held_out, found.sae.pca_r2_held_out] == pytest.approx(expected, abs=1e-4)
    assert expected[0] > expected[1]


def test_the_oddest_class_comes_first_with_the_feature_that_spans_its_sound():
    dog, rain = (found := frame_features()).classes
    (beep,) = dog.features
    onset = beep.replace(feature=1, moments=[beep.moments[0].replace(end=0.11)])
    other = beep.replace(feature=2, description="quiet", moments=[beep.moments[0].replace(end=9)])
    classes = [
        rain.replace(features=[beep.replace(feature=3, held_out_phi=0)]),
        dog.replace(features=[onset, other, beep]),
    ]
    odd = found.replace(classes=classes).odd_sounds
    assert [(own.label, one.feature) for own, one in odd] == [("dog", 7), ("rain", 3)]
    assert frame_features(odd=False).odd_sounds == []


def test_only_an_sae_of_frames_gives_activations(planted, tmp_path):
    folder, _, found = planted
    save_sae(
        tmp_path,
        0,
        load_sae(folder / "frames"),
        found.model_dump(include={"layer", "checkpoint", "settings"}),
    )
    with pytest.raises(InputError, match="an SAE of whole clips"):
        FrameSae(tmp_path)


@pytest.mark.parametrize(
    ("task", "label", "classes"),
    [
        ("tag", lambda n: "b;c" if n % 2 else "a;c" if n % 4 else "a", ["a", "b", "c"]),
        ("regress", lambda n: n / 10, []),
        ("classify", lambda n: "", []),
    ],
)
def test_any_task_keeps_to_the_budget(task, label, classes, tiny_wav2vec2, tmp_path):
    table, _ = write_spans(tmp_path, label)
    found = audit(tmp_path, tiny_wav2vec2, table, task, max_clips=20, min_steps=20)
    assert (found["sae"]["clips"], found["sae"]["held_out_clips"]) == (16, 4)
    assert [one["label"] for one in found["classes"]] == classes
    assert sorted({row["class"] for row in read_rows(tmp_path / "moments.csv")}) == classes
    assert all(feature["moments"] for feature in found["features"])
    assert found["features"]


@pytest.mark.parametrize("kind", ["clap", "wav2vec2"])
def test_an_encoder_without_frames_in_time_order_is_skipped(kind, tmp_path, monkeypatch):
    """The second defines `frame_count`, and refuses once it is loaded, as a generic one may."""
    monkeypatch.setattr(Encoder, "frames_refusal", lambda _: "Its rows are patches.")
    rows = [[write_wav(tmp_path / f"{n}.wav", noise(n))] for n in range(4)]
    table = write_table(tmp_path / "set.csv", ["path"], rows)
    found = audit(tmp_path, save_checkpoint(kind, tmp_path / kind), table)
    assert "needs frames in time order" in found["skipped"]
    assert (tmp_path / "moments.csv").read_text().split() == [CONTRACT]


def band(seed):
    return sosfilt(butter(12, [2000, 5000], "band", fs=RATE, output="sos"), noise(seed, 0.4))


@pytest.mark.parametrize(
    ("sound", "step", "words"),
    [
        (lambda n: tone(3000, 0.4), 0.2, r"tonal, near 3 kHz, about 0.4 s"),
        (lambda n: tone(400 * (n + 1), 0.4), 0.2, r"tonal, 720 Hz to 1.7 kHz, about 0.4 s"),
        (band, 0.2, r"noisy, 2.[23] kHz to 4.[678] kHz, about 0.4 s"),
        (
            lambda n: tone(440, 0.4),
            0,
            r"tonal, near 440 Hz, about 0.4 s, near 0.4 s into each clip",
        ),
        (lambda n: tone(440, 0.4, level=0), 0.2, r"quiet, about 0.4 s"),
    ],
)
def test_a_description_is_measured_from_the_audio(sound, step, words, encoder):
    waves, runs = [], []
    for n in range(5):
        wave, first = 0.003 * noise(n, 2), round((0.2 + step * n) * 50)
        wave[first * 320 :][:6400] += sound(n)
        wave[-1600:] += noise(n, 0.1)
        waves.append(("clip", wave))
        runs.append(Run(*(99 * n + first + np.array([0, 10, 19])), 1))
    assert re.fullmatch(words, found := describe(joined([*hear(encoder, waves, 0, None)]), runs)), (
        found
    )


def test_clips_that_share_a_batch_are_heard_as_they_are_alone(encoder):
    waves = [("clip", noise(n, seconds)) for n, seconds in enumerate([1, 31, 0.3, 2])]
    for reel, (name, wave) in zip(hear(encoder, iter(waves), 1, None), waves, strict=True):
        alone = [*stream_frames(encoder, name, [wave], [1])]
        np.testing.assert_array_equal(reel.times, np.concatenate([one.times for one in alone]))
        np.testing.assert_allclose(reel.frames, np.vstack([x.layers[1] for x in alone]), atol=1e-4)
        np.testing.assert_array_equal(
            reel.spectra, next(hear(encoder, [(name, wave)], 1, 1)).spectra
        )


def test_the_frames_of_a_long_clip_have_their_own_times(tiny_whisper):
    whisper = fetch_checkpoint(str(tiny_whisper)).load(torch.device("cpu"), torch.float32)
    wave = np.concatenate([np.zeros(33 * RATE, np.float32), tone(1000, 0.1), 0 * noise(0, 0.9)])
    (reel,) = hear(whisper, [("long", wave)], 0, None)
    assert len(reel.frames) == 34 * 50  # and none of the padding
    loud = reel.times[reel.spectra.max(axis=1) > reel.spectra.max() - 10]
    assert loud[[0, -1]] == pytest.approx([33, 33.1], abs=0.021)
    assert reel.ranges[0, 1] == pytest.approx(10 * np.log10(0.5**2 / 2), abs=0.5)

import warnings

import pytest

from atlas import CutEncoder, LayerSelector, export_encoder
from atlas.checks.lengths import unseen_lengths, usual_lengths
from tests.export.helpers import command, make_results
from tests.sounds import RATE, tone, write_wav


def test_one_odd_train_clip_does_not_widen_the_usual_lengths():
    assert usual_lengths([5.0] * 99 + [60.0]) == [5, 5]
    assert usual_lengths([1.0, 3.0, 2.0]) == [1, 3]


def test_each_side_is_named_and_counted():
    clips = [("a", 1.0), ("b", 3.0), ("c", 8.9), ("d", 10.0), ("e", 20.0)]
    longer, shorter = unseen_lengths(clips, [4, 6])
    assert "clips of 4 to 6 s, and 2 of 5 new clips are much longer: d (10 s), e (20 s)." in longer
    assert "1 of 5 new clips is much shorter: a (1 s)." in shorter
    assert unseen_lengths(clips, [4, 6], any_shorter=True) == [longer]


def test_every_way_to_predict_warns_of_new_lengths_only(demo_audio, tiny_whisper, tmp_path, capsys):
    results = make_results(tmp_path, tiny_whisper, demo_audio, "trimmed")
    assert export_encoder(results, "enc", tmp_path / "cut")["fitted_seconds"] == [0.4, 0.4]
    assert "lasted 0.4 s" in (tmp_path / "cut/README.md").read_text()
    selector = LayerSelector(
        tiny_whisper, whisper_window="trimmed", sample_rate=RATE, verbose=False
    )
    with warnings.catch_warnings(action="ignore"):
        selector.fit(demo_audio)
    file, told = write_wav(tmp_path / "long.wav", tone(300, 0.8)), "1 of 2 new clips is much longer"
    for model in (selector, CutEncoder(tmp_path / "cut", sample_rate=RATE)):
        for method in (model.predict, model.transform):
            with warnings.catch_warnings(action="error"):
                method([tone(300, 0.5)])
            for clip in (file, tone(300, 0.8)):
                with pytest.warns(UserWarning, match=told):
                    method([tone(300, 0.4), clip])
    assert not command("embed", tmp_path / "cut", file, "-o", tmp_path / "out.zarr")
    assert "much longer: long.wav (0.8 s)" in " ".join(capsys.readouterr().err.split())

import json
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from atlas.audio import load_audio
from atlas.corpora.clips import Clip, write_clips
from atlas.report.excerpts import excerpt
from atlas.stages.catalogue import CatalogueResult, Feature, LayerFeatures
from atlas.stages.shared.calling import run_stage
from tests.analyses.stages import MADE, quiet_job
from tests.sounds import write_wav


def burst(hertz, start, level):
    time = np.arange(160_000) / 16000
    return level * np.sin(2 * np.pi * hertz * time) * (np.abs(time - start - 0.5) < 0.5)


def catalogue(encoder, tops):
    """tops: each feature's top clips on the dataset 'd', with one character for each."""
    rest = {"clips": 1, "rate": 1, "support": 1, "classes": [], "shares": []}
    features = [
        Feature(feature=n, top_clips=list(top), entropy=None, entropy_chance=None, **rest)
        for n, top in enumerate(tops)
    ]
    layers = [LayerFeatures(layer=0, seed=0, min_support=1, features=features)]
    return CatalogueResult(encoder=encoder, dataset="d", classes=[], layers=layers, **MADE)


def test_an_excerpt_is_the_loudest_part_of_what_the_encoder_heard(tmp_path):
    write_wav(tmp_path / "a.wav", burst(300, 1, 0.1) + burst(3000, 4, 0.4) + burst(900, 8, 0.8))
    sound, picture = (b64decode(url.split(",")[1]) for url in excerpt(tmp_path / "a.wav", 6, 1))
    (tmp_path / "a.mp3").write_bytes(sound)
    heard = load_audio(tmp_path / "a.mp3", 16000)
    assert len(heard) == pytest.approx(16000, rel=0.1)
    assert np.abs(np.fft.rfft(heard, 16000)).argmax() == pytest.approx(3000, abs=2)
    assert heard.std() == pytest.approx(0.4 / 2**0.5, rel=0.15)
    brightness = np.array(Image.open(BytesIO(picture)).convert("L")).mean(axis=1)
    assert brightness.argmax() == pytest.approx(64 * (1 - 31 / 45), abs=2)  # 3 kHz is mel 31 of 45


@pytest.mark.parametrize(
    ("megabytes", "expected"),
    [(0, []), (0.02, [0, 5, 2]), (1, [0, 5, 2, 1, 6, 3, 7])],
)
def test_encoders_take_turns_under_one_limit(tmp_path, megabytes, expected):
    write_wav(tmp_path / "a.wav", burst(500, 0, 0.5))
    paths = {n: str(tmp_path / ("gone.wav" if n == 4 else "a.wav")) for n in range(8)}
    clips = [Clip(str(n), path, "", "", "", "train", 1.0, "", "", n) for n, path in paths.items()]
    write_clips(tmp_path / "d/clips.csv", clips)
    for name, tops in {"a": ["01", "234"], "b": ["56", "07"]}.items():
        catalogue(name, tops).write(tmp_path / name)
    files = {"catalogues": [tmp_path / "a", tmp_path / "b"], "clips": [tmp_path / "d/clips.csv"]}
    limits = {"audio_mb": megabytes, "excerpt_seconds": 1}
    files["job"] = quiet_job(tmp_path, threads=3)
    run_stage("excerpts", {"out": tmp_path / "audio", "limits": limits, "timelines": [], **files})
    script = (tmp_path / "audio/d.js").read_text()
    assert [int(json.loads(line[:-1])[0]) for line in script.splitlines()[1:-1]] == expected
    assert not megabytes or len(script) <= megabytes * 1e6

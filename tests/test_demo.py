import numpy as np
import pytest
from scipy.signal import correlate

from atlas.demo import RATE, VOICES, hum


@pytest.mark.parametrize("voice", VOICES)
def test_a_voice_hums_about_its_own_pitch(voice):
    pitches = []
    for seed in range(21):
        sound = hum(voice, 0.5, np.random.default_rng(seed))
        assert 0.2 <= abs(sound).max() <= 0.9
        middle = sound[3680:4320]
        likeness = correlate(middle, middle)[len(middle) - 1 :]
        pitches.append(RATE / (45 + likeness[45:260].argmax()))
    assert np.median(pitches) == pytest.approx(VOICES[voice][0], rel=0.08)

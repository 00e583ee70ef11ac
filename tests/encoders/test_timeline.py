import numpy as np
import pytest
import torch

from atlas.analyses.readout import Readout
from atlas.encoders.base import Encoder, Frames
from atlas.encoders.checkpoints import fetch_checkpoint
from atlas.encoders.extraction import extract
from atlas.encoders.timeline import Clock, as_source, stream_frames, stream_vectors

RATE = 1000


class Averager(Encoder):
    """A frame is the mean of 25 samples, every 20. So a frame of a ramp tells where it lies."""

    sample_rate, window_samples = RATE, 3000

    @classmethod
    def load(cls, *_):
        return cls(torch.device("cpu"), torch.float32)

    def prepare(self, window):
        return torch.tensor(window)

    def frame_count(self, samples):
        return max(0, (samples - 25) // 20 + 1)

    def embed(self, inputs):
        return Frames.pack([x.unfold(0, 25, 20).mean(1, keepdim=True) for x in inputs])

    def above(self, frames, layer):
        return iter(())


def ramp(samples, block=777):
    return np.split(np.arange(samples, dtype=np.float32), range(block, samples, block))


@pytest.mark.parametrize("samples", [25, 2999, 3000, 3001, 5600, 5601, 20_011])
def test_each_frame_comes_once_with_its_time(samples):
    encoder = Averager.load()
    found = list(stream_frames(encoder, "ramp", ramp(samples), [0]))
    centres = 12 + 20 * np.arange(encoder.frame_count(samples))
    np.testing.assert_allclose(np.concatenate([one.times for one in found]), centres / RATE)
    np.testing.assert_allclose(np.concatenate([one.layers[0][:, 0] for one in found]), centres)
    assert [one.vectors is not None for one in found] == [samples <= 3000] * len(found)


def test_skipped_stretches_leave_the_rest_as_they_are():
    whole = list(stream_frames(Averager.load(), "ramp", ramp(9000), [0]))
    for skip in range(len(whole) + 1):
        rest = stream_frames(Averager.load(), "ramp", ramp(9000, 4000), [0], skip=skip)
        assert [one.times.tolist() for one in rest] == [one.times.tolist() for one in whole[skip:]]


def test_it_reads_only_a_few_windows_ahead():
    blocks = iter(ramp(300_000, 1000))
    next(stream_frames(Averager.load(), "ramp", blocks, [0]))
    assert len(list(blocks)) > 280


@pytest.mark.parametrize("samples", [3000, 3010, 3025, 7000])
def test_streamed_vectors_average_to_the_clips_vector(samples):
    encoder, blocks = Averager.load(), ramp(samples)
    lengths, vectors = zip(*stream_vectors(encoder, "ramp", blocks, Readout((0,))), strict=True)
    ((expected,),) = extract(encoder, [as_source("ramp", np.concatenate(blocks), RATE)])
    mean = np.average(vectors, axis=0, weights=np.concatenate(lengths))
    np.testing.assert_allclose(mean, expected, rtol=1e-6)


def test_the_clocks_of_the_families(tiny_wav2vec2, tiny_whisper):
    """wav2vec2's first frame hears 400 samples. Whisper's is centred on the first sample."""
    for folder, first in ((tiny_wav2vec2, 200), (tiny_whisper, 0)):
        encoder = fetch_checkpoint(str(folder)).load(torch.device("cpu"), torch.float32)
        assert Clock.of(encoder) == Clock(first, 320, 16_000)

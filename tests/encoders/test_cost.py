from dataclasses import replace
from io import StringIO
from itertools import count

import numpy as np
import pytest
import torch

from atlas.corpora.clips import write_clips
from atlas.encoders import cost
from atlas.encoders.checkpoints import Checkpoint, signature
from atlas.encoders.cost import Windowing, count_operations, measure_cost, typical_windows
from atlas.encoders.options import Options
from atlas.files import read_json
from atlas.report.progress import Display
from atlas.stages.shared.calling import Job, run_stage
from tests.analyses.stages import make_clips
from tests.checkpoints import BLOCKS, CLAP_AUDIO, CLAP_WIDTHS, KINDS, WAVEFORM, WIDTH
from tests.encoders.helpers import load, sound

FEED_FORWARD = WAVEFORM["intermediate_size"]


def with_blocks(front, frames, extra=0):
    """From multiply-adds before layer 0 to the operations up to each layer."""
    block = frames * (4 * WIDTH**2 + 2 * WIDTH * FEED_FORWARD + 2 * frames * WIDTH + extra)
    return 2 * (front + block * np.arange(BLOCKS + 1))


def waveform_count(kind, seconds):
    config = KINDS[kind].config
    frames, channels, front = round(seconds * 16_000), 1, 0
    shapes = zip(config["conv_dim"], (10, 3, 3, 3, 3, 2, 2), (5, 2, 2, 2, 2, 2, 2), strict=True)
    for width, kernel, stride in shapes:
        frames = (frames - kernel) // stride + 1
        front += frames * kernel * channels * width
        channels = width
    front += frames * channels * WIDTH
    per_tap = WIDTH**2 // config["num_conv_pos_embedding_groups"]
    if kind == "data2vec":  # a stack of convolutions
        front += (
            config["num_conv_pos_embeddings"] * frames * config["conv_pos_kernel_size"] * per_tap
        )
    else:  # an even kernel gives one frame more, which is dropped
        front += (frames + 1) * config["num_conv_pos_embeddings"] * per_tap
    return with_blocks(front, frames, extra=8 * WIDTH if "wavlm" in kind else 0)


def group_norm_count(seconds):
    """The covariance of the first convolution's patches, from which its group norm follows."""
    patches = (round(seconds * 16_000) - 10) // 5 + 1
    return 2 * 10 * 10 * (patches + WAVEFORM["conv_dim"][0])


def whisper_count(seconds, mels=80):
    frames = round(seconds * 50)
    return with_blocks(2 * frames * 3 * mels * WIDTH + frames * 3 * WIDTH**2, frames)


def clap_count():
    patches, steps = 64 * 64, [64 * 64 * 4 * 4 * CLAP_WIDTHS[0]]
    for stage, (width, depth) in enumerate(zip(CLAP_WIDTHS, CLAP_AUDIO["depths"], strict=False)):
        merging = patches * 2 * width**2 if stage < 3 else 0
        steps.append(depth * patches * (12 * width**2 + 2 * 8 * 8 * width) + merging)
        patches //= 4
    return 2 * np.cumsum(steps)


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(cost, "REPEATS", 1)
    monkeypatch.setitem(cost.TIMED_BATCH_SECONDS, "cpu", 2.0)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_its_closed_form_count_in_both_precisions(saved, kind):
    seconds = 1.005  # the convolutions leave no sample over
    config = KINDS[kind].config
    if "whisper" in kind:
        expected = whisper_count(30, config.get("num_mel_bins", 80))
    elif "clap" in kind:
        expected = clap_count()
    else:
        expected = waveform_count(kind, seconds)
        if config.get("feat_extract_norm") != "layer" and kind != "data2vec":
            expected += group_norm_count(seconds)
    for dtype in (torch.float32, torch.bfloat16):
        found = measure_cost(load(saved(kind), dtype), [seconds])
        assert found.operations == expected.tolist()
        assert found.cost == pytest.approx(expected / expected[-1])
        assert found.cost[-1] == found.time_share[-1] == 1
        assert len(found.seconds) == len(expected)


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ("padded", 4 * whisper_count(30) / 2),
        ("trimmed", (whisper_count(2) + 2 * whisper_count(30) + whisper_count(10)) / 2),
    ],
)
def test_windows_and_padding_count(saved, window, expected):
    encoder = load(saved("whisper"), whisper_window=window)
    assert measure_cost(encoder, [2.0, 70.0]).operations == pytest.approx(expected)


def test_a_long_window_is_counted_across_the_tiles_of_its_convolutions(saved):
    found = measure_cost(load(saved("wav2vec2-large")), [20.0]).operations
    assert found == pytest.approx(waveform_count("wav2vec2-large", 20), rel=2e-3)


def test_a_few_lengths_stand_for_a_skewed_corpus(saved):
    encoder = load(saved("whisper"), whisper_window="trimmed")
    lengths = np.random.default_rng(0).lognormal(1, 0.7, 500).clip(0.1, 30).round(1).tolist()
    windows = typical_windows(Windowing.of(encoder), lengths)
    assert {samples / 16_000 for samples in windows} <= set(cost.LENGTHS)
    assert windows == typical_windows(Windowing.of(encoder), lengths[::-1])
    heard = sum(samples * share for samples, share in windows.items()) / 16_000
    assert heard == pytest.approx(np.mean(lengths), rel=1e-4)
    exact = np.mean([whisper_count(seconds) for seconds in lengths], axis=0)
    assert measure_cost(encoder, lengths).cost == pytest.approx(exact / exact[-1], abs=0.001)


def test_one_very_long_clip_is_not_missed(saved):
    windows = typical_windows(Windowing.of(load(saved("wav2vec2"))), [1.0] * 99 + [7200.0])
    assert windows == {16_000: 0.99, 480_000: 2.4}


def test_the_count_is_of_the_whole_batch(saved):
    encoder = load(saved("whisper"), whisper_window="trimmed")
    batch = [encoder.prepare(sound(seconds, 16_000)) for seconds in (1, 3)]
    assert count_operations(encoder, batch) == (whisper_count(1) + whisper_count(3)).tolist()


def test_time_adds_up_over_layers_and_is_shared_among_a_batch(saved, monkeypatch):
    monkeypatch.setattr(cost, "perf_counter", count().__next__)  # each step takes one tick
    found = measure_cost(load(saved("wav2vec2")), [0.5])  # four to a batch
    assert found.seconds == found.time_share == [0.25, 0.5, 0.75, 1.0]


@pytest.fixture
def given(saved, tmp_path):
    checkpoint, clips = tmp_path / "checkpoint.json", tmp_path / "clips.csv"
    source = str(saved("whisper"))
    given = {
        "source": source,
        "revision": None,
        "weights": signature(source),
        "checkpoint": checkpoint,
        "clips": clips,
        "precision": "float32",
        "options": Options.of({"whisper_window": "trimmed"}).as_param(),
        "job": Job("tiny", Display(StringIO()), tmp_path / "cache"),
    }
    run_stage("checkpoint_files", given).write(checkpoint)
    return given


def test_the_stage_writes_the_cost_and_how_it_was_measured(given, tmp_path):
    checkpoint = given["checkpoint"]
    write_clips(given["clips"], make_clips([0, 1, 0], "train"))  # of one second each
    run_stage("cost", given).write(tmp_path / "cost.json")
    found = read_json(tmp_path / "cost.json")
    assert found["operations"] == whisper_count(1).tolist()
    assert (found["clips"], found["window_seconds"], found["device"]) == (3, [1.0], "cpu")
    assert found["checkpoint"]["sha256"] == read_json(checkpoint)["sha256"]
    assert found["settings"]["whisper_window"] == "trimmed"
    assert found["settings"]["dtype"] == "float32"


def test_another_split_has_its_own_cost_and_loads_no_encoder(given, monkeypatch):
    lengths = [0.7] * 4 + [1.3, 4.0]

    def found(*test):
        rows = make_clips([0, 1] * 3, "train")
        splits = ["test" if row in test else "train" for row in range(6)]
        changes = zip(rows, lengths, splits, strict=True)
        write_clips(given["clips"], [replace(c, seconds=s, split=x) for c, s, x in changes])
        exact = [whisper_count(s) for row, s in enumerate(lengths) if row not in test]
        return run_stage("cost", given).operations, np.mean(exact, axis=0)

    first, _ = found(0, 5)
    monkeypatch.setattr(Checkpoint, "load", lambda *_, **__: pytest.fail("it was loaded"))
    for test in [(0, 1), (4, 5)]:
        operations, exact = found(*test)
        assert operations == pytest.approx(exact, rel=0.005)
    assert operations == exact.tolist()
    lengths[5] = 1.9  # of a test clip
    assert found(0, 5)[0] == first


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("kind", ["wav2vec2", "wavlm", "whisper", "clap"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gpu_counts_what_a_processor_does(saved, kind, dtype):
    found = measure_cost(load(saved(kind), dtype, "cuda"), [1.005]).operations
    assert found == pytest.approx(measure_cost(load(saved(kind)), [1.005]).operations)

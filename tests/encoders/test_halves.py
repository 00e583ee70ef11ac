"""A batch as two halves side by side."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import torch

from atlas.encoders import extraction
from atlas.encoders.halves import in_halves
from atlas.errors import RunError
from benchmarks.counts import count
from tests.encoders.helpers import encode, error, load, sound


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield torch.set_num_threads
    torch.set_num_threads(before)


def threads_here_and_in_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return torch.get_num_threads(), pool.submit(torch.get_num_threads).result()


def test_the_halves_run_at_once_each_with_half_of_the_threads(threads):
    both = Barrier(2, timeout=30)

    def run(part):
        both.wait()
        assert torch.is_inference_mode_enabled()
        return [(item, len(part), torch.get_num_threads()) for item in part]

    found = in_halves(run, [*"abcd"], [18, 5, 5, 10])
    assert found == [("a", 1, 2), ("b", 3, 2), ("c", 3, 2), ("d", 3, 2)]
    assert threads_here_and_in_a_new_thread() == (4, 4)


@pytest.mark.parametrize(
    ("seconds", "number"), [([30], 4), ([28, 12], 4), ([5, 5], 4), ([20, 20], 3), ([20, 20], 1)]
)
def test_a_batch_with_no_even_cut_runs_whole(threads, seconds, number):
    threads(number)
    found = in_halves(lambda part: [(part, torch.get_num_threads())], seconds, seconds)
    assert found == [(seconds, number)]


def test_a_failure_of_one_half_is_raised_and_the_threads_come_back(threads):
    def run(part):
        if part == ["b"]:
            raise RunError("NaN in b")
        return part

    with pytest.raises(RunError, match="NaN in b"):
        in_halves(run, ["a", "b"], [20, 20])
    assert threads_here_and_in_a_new_thread() == (4, 4)


def test_each_clip_gets_the_vectors_that_it_has_alone(threads, tiny_wav2vec2, monkeypatch):
    encoder, parts, layers_of = load(tiny_wav2vec2), [], extraction.layers_of
    waves = [sound(seconds, 16000, n) for n, seconds in enumerate([7, 5, 3, 8])]
    alone = [encode(encoder, [wave])[0] for wave in waves]
    monkeypatch.setattr(
        extraction, "layers_of", lambda e, b: parts.append(len(b)) or layers_of(e, b)
    )
    assert max(map(error, encode(encoder, waves), alone)) < 1e-5
    assert parts == [2, 2]


def test_work_that_is_only_counted_stays_in_the_thread_that_counts(threads, tiny_wav2vec2):
    encoder = load(tiny_wav2vec2, device="meta").on_path(batched=False)
    found = count("tiny", encoder, 12)
    threads(1)
    assert found == count("tiny", encoder, 12)

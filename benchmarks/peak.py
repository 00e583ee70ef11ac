"""Extraction beside this processor's matrix-product peak: python -m benchmarks.peak AUDIO

The peak is the fastest of some large square products in extraction's own number format, by torch's
default kernel or by extraction's. They take turns with extraction, so that a drift in speed falls
on both. Operations are counted as the cost analysis does.
"""

import argparse
from timeit import repeat, timeit

import torch

from atlas.audio import load_audio
from atlas.corpora.discover import list_corpus
from atlas.encoders.checkpoints import fetch_checkpoint
from atlas.encoders.cost import count_operations
from atlas.encoders.extraction import Source, extract
from atlas.encoders.hardware import pick_dtype
from atlas.encoders.kernels import Product
from atlas.encoders.presets import locate
from benchmarks.plain import MAX_SECONDS

SIDE = 3072
CPU = torch.device("cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("-e", "--encoder", default="wav2vec2-base-960h")
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--precision", default="mixed")
    options = parser.parse_args()
    dtype = pick_dtype(options.precision, CPU)
    encoder = fetch_checkpoint(locate(options.encoder)).load(CPU, dtype)
    entries = list_corpus(options.audio).entries[: options.clips]
    waves = [load_audio(entry.path, encoder.sample_rate, MAX_SECONDS) for entry in entries]
    sources = [Source("clip", MAX_SECONDS, {encoder.sample_rate: w}.__getitem__) for w in waves]
    with torch.inference_mode():  # also the warm-up
        operations = count_operations(encoder, [encoder.prepare(wave) for wave in waves])[-1]
    square = torch.randn(SIDE, SIDE, dtype=dtype)
    product = Product(square, None)
    kernels = (lambda: square @ square), (lambda: product(square))
    print(f"{operations / len(waves) / 1e9:.0f} GFLOP a clip in {dtype}, without decoding")
    for _ in range(options.rounds):
        rate = operations / timeit(lambda: list(extract(encoder, sources)), number=1)
        peak = 2 * SIDE**3 / min(min(repeat(kernel, number=1, repeat=3)) for kernel in kernels)
        print(f"{rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of the peak's {peak / 1e9:.0f}")
    torch.set_num_threads(1)  # the profiler would not see the threads of a batch's halves
    with torch.profiler.profile() as profile:
        list(extract(encoder, sources))
    spent = {event.key: event.self_cpu_time_total for event in profile.key_averages()}
    for name in sorted(spent, key=spent.__getitem__, reverse=True)[:10]:
        print(f"{spent[name] / sum(spent.values()):4.0%} {name}")


if __name__ == "__main__":
    main()

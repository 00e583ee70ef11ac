from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from atlas.encoders import blocks, kernels
from atlas.encoders.families.waveform import encoder as waveform
from atlas.encoders.families.waveform.convolutions import CPU_TILE, tile_edges
from atlas.encoders.hardware import exact_float32, prefers_onednn
from tests.checkpoints import KINDS, save_checkpoint
from tests.encoders.helpers import error, load, sound


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("rows", [1, 37, 2500])
@pytest.mark.parametrize("biased", [False, True])
def test_either_kernel_gives_the_product_of_overlapping_rows(monkeypatch, packed, rows, biased):
    if packed and not prefers_onednn(torch.device("cpu")):
        pytest.skip("needs AVX-512")
    monkeypatch.setattr(kernels, "prefers_onednn", lambda device: packed)
    rng = np.random.default_rng(0)
    signal, weight, bias = (
        torch.tensor(rng.normal(size=size), dtype=torch.float32)
        for size in (rows * 20 + 10, (70, 30), 70)
    )
    x = signal.unfold(0, 30, 20)
    product = kernels.Product(weight, bias if biased else None)
    with exact_float32():
        found = product(x)
    assert product.weight.is_mkldnn == packed
    expected = x.double().numpy() @ weight.double().numpy().T + biased * bias.numpy()
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("frames", [1, 37, 600])
@pytest.mark.parametrize("groups", [1, 4, 16])
def test_the_packed_convolution_equals_torchs(frames, groups):
    if not prefers_onednn(torch.device("cpu")):
        pytest.skip("needs AVX-512")
    torch.manual_seed(0)
    layer = torch.nn.Conv1d(48, 48, 16, padding=8, groups=groups)
    x = torch.randn(1, frames, 48).mT
    with torch.inference_mode(), exact_float32():
        found = kernels.PackedConvolution(layer)(x)
        expected = layer.double()(x.double())
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("amx", [False, True])
@pytest.mark.parametrize("frames", [blocks.LONG_WINDOW, 700, 1100])  # 3, 2 and 1 heads at once
@pytest.mark.parametrize("mean_key", [0, 100])  # which makes the scores large, and changes nothing
def test_attention_over_a_long_window_is_the_same_by_either_kernel(
    monkeypatch, amx, frames, mean_key
):
    monkeypatch.setattr(blocks, "has_amx", lambda: amx)
    torch.manual_seed(0)
    inputs = torch.randn(3, 2, 3, frames, 8)
    inputs[1] += mean_key
    query, key, value = (inputs := inputs.bfloat16()).double()
    expected = (query @ key.mT / 8**0.5).softmax(dim=3) @ value
    np.testing.assert_allclose(blocks.attention(*inputs, None).double(), expected, atol=0.02)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("kind", ["wav2vec2", "wavlm"])
def test_large_keys_in_the_last_block_do_not_spoil_the_final_layer(
    tmp_path, monkeypatch, kind, batched
):
    def final(dtype):
        encoder = load(tmp_path, dtype).on_path(batched=batched)
        with torch.inference_mode():
            *_, last = encoder.layers([encoder.prepare(sound(n, 16000)) for n in (0.5, 0.3)])
        return [last.values.numpy()]

    config = KINDS[kind].config | {"num_hidden_layers": 12}
    save_checkpoint(replace(KINDS[kind], config=config), tmp_path)
    weights = load_file(file := tmp_path / "model.safetensors")
    for name in weights:
        if "out_proj" in name and "layers.11." not in name:  # they would make the frames alike
            weights[name] *= 0
    save_file(weights := {n: x.clone() for n, x in weights.items()}, file, {"format": "pt"})
    exact = final(torch.float32)
    (key,) = (name for name in weights if name.endswith("layers.11.attention.k_proj.bias"))
    weights[key] += 1000  # the softmax ignores it
    save_file(weights, file, {"format": "pt"})
    assert error(final(torch.bfloat16), exact) < 0.02
    monkeypatch.setattr(waveform, "EXACT_EVERY", 100)
    assert error(final(torch.bfloat16), exact) > 0.04


def test_tiles_cover_any_length_with_few_shapes():
    sizes = set()
    for frames in range(1, 5 * CPU_TILE):
        edges = tile_edges(frames)
        assert (edges[0], edges[-1]) == (0, frames)
        sizes.update(np.diff(edges).tolist())
    assert sizes == {1, 2, 4, 8, 16, 32, 64}

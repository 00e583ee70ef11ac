import numpy as np
import pytest
import torch

from atlas.encoders import products
from atlas.encoders.convolutions import CPU_TILE, tile_edges
from atlas.encoders.hardware import exact_float32, prefers_onednn


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("rows", [1, 37, 2500])
@pytest.mark.parametrize("biased", [False, True])
def test_either_kernel_gives_the_product_of_overlapping_rows(monkeypatch, packed, rows, biased):
    if packed and not prefers_onednn(torch.device("cpu")):
        pytest.skip("needs AVX-512")
    monkeypatch.setattr(products, "prefers_onednn", lambda device: packed)
    rng = np.random.default_rng(0)
    signal, weight, bias = (
        torch.tensor(rng.normal(size=size), dtype=torch.float32)
        for size in (rows * 20 + 10, (70, 30), 70)
    )
    x = signal.unfold(0, 30, 20)
    product = products.Product(weight, bias if biased else None)
    with exact_float32():
        found = product(x)
    assert product.weight.is_mkldnn == packed
    expected = x.double().numpy() @ weight.double().numpy().T + biased * bias.numpy()
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_tiles_cover_any_length_with_few_shapes():
    sizes = set()
    for frames in range(1, 5 * CPU_TILE):
        edges = tile_edges(frames)
        assert (edges[0], edges[-1]) == (0, frames)
        sizes.update(np.diff(edges).tolist())
    assert sizes == {1, 2, 4, 8, 16, 32, 64}

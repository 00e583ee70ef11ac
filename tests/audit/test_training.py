import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score
from torch.utils._python_dispatch import TorchDispatchMode

from atlas import InputError, load_sae
from atlas.analyses.coder import BLOCK, Recipe, scaling
from atlas.analyses.fits import pca_reconstruction, r_squared, ridge_prediction
from atlas.analyses.training import Trainer, gradients
from atlas.config import SaeConfig, TranscoderConfig
from atlas.stages.shared.training import Training
from atlas.stores.saes import save_sae
from benchmarks.sae_step import Textbook, dense_loss
from tests.analyses.stages import quiet_job
from tests.audit.planted import sparse_codes, unit_rows

CPU = torch.device("cpu")
SMALL = Recipe(2, k=3, first_k=6, epochs=1, min_steps=40, batch_size=32, learning_rate=3e-3, seed=1)
X = np.random.default_rng(0).normal(5, 3, (100, 16)).astype(np.float32)
GPU = pytest.param(
    "cuda",
    marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")],
)


def train(x, y=None, recipe=SMALL, dtype=torch.float32, device=CPU):
    return Trainer(x, y, recipe, torch.device(device), dtype).run()


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize(("out", "k"), [(16, 4), (7, 30)])  # 30 of 40 reaches negative values
def test_gradients_equal_autograd_on_the_dense_model(out, k, device):
    torch.manual_seed(0)
    shapes = {
        "encoder": (40, 16),
        "encoder_bias": (40,),
        "decoder": (40, out),
        "decoder_bias": (out,),
    }
    weights = {name: torch.randn(shape, device=device) for name, shape in shapes.items()}
    x, y = torch.randn(9, 16, device=device), torch.randn(9, out, device=device)
    found = gradients(weights, x, y, k, torch.float32)
    dense_loss({name: w.requires_grad_() for name, w in weights.items()}, x, y, k).backward()
    for name, weight in weights.items():
        torch.testing.assert_close(found[name], weight.grad, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("rows", [3, BLOCK, 2 * BLOCK + 1])
def test_scaling_counts_every_row_once(rows):
    x = np.arange(rows, dtype=np.float32)[:, None].repeat(12, axis=1)
    mean, scale = scaling(x)
    assert (mean == (rows - 1) / 2).all()
    assert scale[0] == pytest.approx(np.sqrt(rows**2 - 1))


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_training_ends_where_the_textbook_does(device):
    ours, dense = train(X, device=device), Textbook(X, None, SMALL, CPU, torch.float32).run()
    np.testing.assert_allclose(ours.encoder, dense.encoder, atol=1e-4)
    np.testing.assert_allclose(ours.decoder, dense.decoder, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(ours.decoder, axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_sae_recovers_a_planted_dictionary(dtype):
    rng = np.random.default_rng(0)
    atoms = unit_rows(40, 32, rng)
    x = sparse_codes(4000, 40, 3, rng) @ atoms * 50 + 1000  # far from the scale that it trains at
    coder = train(x[:3000], recipe=replace(SMALL, min_steps=1500, batch_size=128), dtype=dtype)
    assert np.mean((atoms @ coder.decoder.T).max(axis=1) > 0.95) >= 0.95
    held = r_squared(x[3000:], coder.reconstruct(x[3000:]))
    assert held > 0.9 > 0.3 > r_squared(x[3000:], pca_reconstruction(x, slice(3000), 3)[3000:])


def test_an_sae_starts_at_the_scale_that_rebuilds_its_first_batch_best():
    trainer = Trainer(X, None, replace(SMALL, k=SMALL.first_k), CPU, torch.float32)
    start, x = trainer.coder(), X[trainer.batch(0)]
    rebuilt = [replace(start, encoder=f * start.encoder).reconstruct(x) for f in (0.99, 1, 1.01)]
    assert np.argmin([((found - x) ** 2).sum() for found in rebuilt]) == 1


def test_a_layer_that_never_varies_is_rebuilt_as_it_is():
    np.testing.assert_array_equal(train(0 * X + 3).reconstruct(0 * X + 3), 0 * X + 3)


def test_a_transcoder_learns_a_planted_map_to_another_width():
    rng = np.random.default_rng(0)
    codes, targets = sparse_codes(4000, 48, 2, rng), unit_rows(48, 40, rng)
    x, y = codes @ unit_rows(48, 24, rng), codes @ targets * 9 - 4
    recipe = replace(SMALL, expansion=4, k=2, first_k=4, min_steps=1500, batch_size=128)
    coder, held = train(x[:3000], y[:3000], recipe), slice(3000, None)
    assert np.mean((targets @ coder.decoder.T).max(axis=1) > 0.9) >= 0.9
    ridge = r_squared(y[held], ridge_prediction(x, y, slice(3000))[held])
    assert r_squared(y[held], coder.reconstruct(x[held])) > 0.8 > ridge + 0.2


def test_the_defaults_are_the_papers_recipe():
    sae, route = (Recipe(**kind().recipe("paper")) for kind in (SaeConfig, TranscoderConfig))
    assert sae == Recipe(6, 75, 130, 600, 0, 128, 1e-4, 13)
    assert route == Recipe(5, 16, 16, 20, 0, 512, 9e-4, 17)
    assert (route.steps(320), Recipe(**TranscoderConfig().recipe("holdout")).steps(320)) == (
        20,
        300,
    )
    assert [sae.k_at(step, 1000) for step in (0, 100, 500, 999)] == [130, 119, 75, 75]
    assert (sae.for_width(96).k, sae.for_width(96).first_k, sae.for_width(768)) == (48, 48, sae)


def test_an_epoch_shows_every_clip_once_in_the_order_that_stored_saes_had():
    trainer = Trainer(X, None, SMALL, CPU, torch.float32)
    for epoch in (1, 124, 125, 900, 0):
        order = np.random.default_rng([SMALL.seed, epoch]).permutation(100)
        for place in range(4):
            np.testing.assert_array_equal(trainer.batch(4 * epoch + place), order[place::4])


@pytest.mark.parametrize("clips", [32, 3200])  # an epoch of one step, and of a hundred
def test_steps_shuffle_nothing_and_exchange_nothing_with_the_host(clips, monkeypatch):
    trainer = Trainer(np.resize(X, (clips, 16)), None, SMALL, CPU, torch.float32)
    trainer.step()
    monkeypatch.delattr(np.random, "default_rng")
    called = set()

    class Listening(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            called.add(operation.overloadpacket.__name__)
            return operation(*args, **kwargs or {})

    with Listening():
        for _ in range(3):
            trainer.step()
    assert "topk" in called
    assert not called & {"lift_fresh", "_to_copy", "copy_", "_local_scalar_dense", "nonzero"}


def test_the_plain_models_and_r_squared_agree_with_scikit_learn():
    pca = PCA(4).fit(X[:70].astype(float))
    rebuilt = pca_reconstruction(X, np.arange(100) < 70, 4)
    np.testing.assert_allclose(rebuilt, pca.inverse_transform(pca.transform(X)), atol=1e-5)
    assert r_squared(X, rebuilt) == pytest.approx(
        r2_score(X, rebuilt, multioutput="variance_weighted")
    )
    assert r_squared(X + 100, X.mean(axis=0) + 100) == pytest.approx(0, abs=1e-6)
    assert r_squared(X[:1], X[:1]) is None
    linear = X @ np.ones((16, 1))
    assert r_squared(linear[70:], ridge_prediction(X, linear, slice(70))[70:]) > 0.9999


def test_a_stopped_job_resumes_and_a_second_job_shares_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr("atlas.stages.shared.training.SAVE_SECONDS", 0)
    how = {"seeds": [0], "min_support": 1, "precision": "float32", "job": quiet_job(tmp_path)}
    training, steps = Training(cell=None, recipe=SMALL, **how), []

    def run(seed=0, stop=None):
        def progress(done, total):
            steps.append(done)
            if done == stop:
                raise KeyboardInterrupt

        return training.once(X, None, seed, lambda coder: {"decoder": coder.decoder}, progress)

    with pytest.raises(KeyboardInterrupt):
        run(stop=13)
    np.testing.assert_array_equal(run()["decoder"], train(X).decoder)
    np.testing.assert_array_equal(run()["decoder"], train(X).decoder)
    assert steps == list(range(1, 41))
    (result,) = tmp_path.glob("*/*.safetensors")
    result.write_bytes(result.read_bytes()[:-4] + b"oops")
    np.testing.assert_array_equal(run()["decoder"], train(X).decoder)
    assert not np.allclose(run(seed=1)["decoder"], run()["decoder"])


def test_a_saved_sae_needs_only_its_own_files(tmp_path):
    coder = train(X)
    save_sae(tmp_path, 7, coder, {})
    np.testing.assert_array_equal(load_sae(tmp_path).reconstruct(X), coder.reconstruct(X))
    about, names = json.loads((tmp_path / "seed_7.json").read_text()), {"x": X}
    names |= load_file(tmp_path / "seed_7.safetensors") | {"relu": lambda v: v.clip(0)}
    names["top_k"] = lambda v: v * (v >= np.sort(v)[:, -about["k"], None])
    names["codes"] = eval(about["encode"], names)
    np.testing.assert_allclose(eval(about["decode"], names), coder.reconstruct(X), atol=1e-4)

    with pytest.raises(InputError, match=r"shape \(clips, 16\), not \(16,\)"):
        coder.encode(X[0])
    with pytest.raises(InputError, match=r"Its seeds are \[7\]"):
        load_sae(tmp_path, seed=0)
    with pytest.raises(InputError, match="not the folder of a saved SAE"):
        load_sae(tmp_path / "elsewhere")
    (tmp_path / "seed_7.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"seed_7\.safetensors is missing or damaged"):
        load_sae(tmp_path)

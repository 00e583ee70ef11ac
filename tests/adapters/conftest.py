import shutil

import numpy as np
import pytest

from tests.adapters import toy as toy_module


@pytest.fixture
def weights(tmp_path):
    """A checkpoint for the toy adapter, with layers 0 to 3."""
    folder = tmp_path / "toy"
    folder.mkdir()
    values = np.random.default_rng(0).normal(0, 0.15, (3, toy_module.HOP, toy_module.HOP))
    np.save(folder / "weights.npy", values.astype(np.float32))
    return folder


@pytest.fixture
def source(tmp_path):
    """A copy of the toy adapter's file that the test may change."""
    return shutil.copy(toy_module.__file__, tmp_path / "it's {my} toy.py")

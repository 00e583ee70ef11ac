import shutil
from functools import cache

import pytest

from tests.checkpoints import save_checkpoint


@pytest.fixture(scope="package")
def saved(tmp_path_factory):
    """Map a kind to its checkpoint's folder, which tests share and must not change."""
    return cache(lambda kind: save_checkpoint(kind, tmp_path_factory.mktemp("checkpoint")))


@pytest.fixture
def copied(saved, tmp_path):
    """Map a kind to a copy of its checkpoint that the test may change."""
    return lambda kind: shutil.copytree(saved(kind), tmp_path / kind)

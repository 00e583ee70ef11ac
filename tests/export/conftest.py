import shutil

import pytest

from atlas import export_encoder
from tests.export.helpers import make_results


@pytest.fixture(scope="package")
def results(tmp_path_factory, tiny_wav2vec2, demo_audio):
    """A labelled run, cropped to 0.3 s. No test may change it."""
    folder, crop = tmp_path_factory.mktemp("results"), {"max_seconds": 0.3}
    return make_results(folder, tiny_wav2vec2, demo_audio, dataset=crop, seed=3)


@pytest.fixture(scope="package")
def exported(tmp_path_factory, results):
    """Layer 2 of that run. No test may change it."""
    folder = tmp_path_factory.mktemp("export") / "cut"
    export_encoder(results, "enc", folder, layer=2)
    return folder


@pytest.fixture
def own_results(results, tmp_path):
    return shutil.copytree(results, tmp_path / "results")


@pytest.fixture
def own_export(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "cut")

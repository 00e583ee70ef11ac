import shutil

import pytest
import yaml

from tests.workflow.programs import atlas


@pytest.fixture(scope="session")
def finished(tmp_path_factory, demo_audio, tiny_wav2vec2):
    """Results made from a config file, so with no config.yaml of their own. The seed is 5."""
    home = tmp_path_factory.mktemp("finished")
    config = {"encoders": [str(tiny_wav2vec2)], "datasets": [str(demo_audio)], "seed": 5}
    (home / "mine.yaml").write_text(yaml.safe_dump(config))
    atlas("run", "select", "--configfile", "mine.yaml", cwd=home)
    return home / "results"


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results")

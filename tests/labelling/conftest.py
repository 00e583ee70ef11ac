import pytest

from tests.labelling.loop import Loop, make_pile


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    monkeypatch.setattr("atlas.labelling.desk.DOWNLOADS", str(folder := tmp_path / "Downloads"))
    folder.mkdir()
    return folder


@pytest.fixture
def pile(tmp_path):
    return make_pile(tmp_path / "pile")


@pytest.fixture
def loop(tmp_path, downloads):
    return Loop(tmp_path / "results")

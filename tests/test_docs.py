import re
import shutil
from pathlib import Path

import pytest

from atlas.config import read_config
from atlas.encoders.presets import PRESETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", page.read_text()):
        assert (page.parent / file).is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
            assert anchor in [text.lower().replace(" ", "-") for text in headings]


def test_the_presets_are_listed():
    text = (ROOT / "docs/encoders.md").read_text()
    assert dict(re.findall(r"`([\w-]+)` \| (\w+/[\w-]+)", text)) == PRESETS


def test_the_example_config_is_valid(tmp_path):
    (tmp_path / "atlas.yaml").write_text(blocks("docs/config.md", "yaml")[0])
    assert len(read_config(tmp_path / "atlas.yaml")["encoders"]) == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_estimator_examples_run(demo_audio, tiny_wav2vec2, tiny_whisper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_audio, "demo/synthetic")
    monkeypatch.setitem(PRESETS, "wav2vec2-base-960h", str(tiny_wav2vec2))
    monkeypatch.setitem(PRESETS, "whisper-tiny", str(tiny_whisper))
    names = {}
    exec("".join(blocks("docs/python.md", "python")[:2]), names)
    assert names["vectors"].shape == (2, 32)
    assert names["selector"].classes_.tolist() == ["high", "low"]

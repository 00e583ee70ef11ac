import re
import shutil
from pathlib import Path

import pytest
from pydantic import create_model

from atlas.config import Config, read_config
from atlas.encoders.presets import PRESETS
from atlas.manual import generated
from benchmarks.tasks import write_tables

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
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_generated_lists_are_current_and_describe_everything():
    stale = [file for file, text in generated(ROOT).items() if file.read_text("utf-8") != text]
    assert stale == [], "Run: python -m atlas.manual"


def test_a_key_without_a_description_is_refused(monkeypatch):
    monkeypatch.setattr("atlas.manual.Config", create_model("More", __base__=Config, new=(int, 1)))
    with pytest.raises(ValueError, match="new has no description"):
        generated(ROOT)


def test_the_commented_config_holds_every_key_at_its_default():
    assert read_config(ROOT / "config/config.yaml") == Config().model_dump()


def test_the_presets_are_listed():
    text = (ROOT / "docs/encoders.md").read_text()
    assert dict(re.findall(r"`([\w-]+)` \| (\w+/[\w-]+)", text)) == PRESETS


@pytest.mark.parametrize("name", ["", "-audit", "-folds"])
def test_the_reproduction_has_valid_configs_for_its_commands(name):
    file = f"config/reproduction{name}.yaml"
    assert f"--configfile {file}" in (ROOT / "docs/reproduction.md").read_text()
    assert read_config(ROOT / file)["datasets"][0]["metric"] == "macro_f1"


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
    exec("".join(blocks("docs/python.md", "python")[:3]), names)
    assert names["vectors"].shape == (2, 32)
    assert names["selector"].classes_.tolist() == ["high", "low"]


def test_the_selector_study_finds_the_tables_that_its_script_writes(tmp_path):
    clips = {
        "ESC-10/001 - Dog bark/1-100032-A.ogg": {"esc10-sound": "Dog bark,100032"},
        "CREMA-D/AudioWAV/1025_IEO_SAD_X.wav": {
            "crema-emotion": "SAD,1025",
            "crema-speaker": "1025,IEO",
            "crema-sentence": "IEO,1025",
        },
        "CREMA-D/AudioWAV/1026_IEO_SAD_XX.wav": {},
        "Animals/Kopek-Part2/dog_193.WAV": {"animals-sound": "Kopek,"},
        "Emo-DB/wav/03a01Fa.wav": {
            "emodb-emotion": "F,03",
            "emodb-speaker": "03,a01",
            "emodb-sentence": "a01,03",
        },
        "FSDD/recordings/7_theo_12.wav": {"fsdd-digit": "7,theo", "fsdd-speaker": "theo,7"},
    }
    for path in clips:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    write_tables(tmp_path)
    rows = {task: f"{path},{row}" for path, tasks in clips.items() for task, row in tasks.items()}
    rows = {task: row + ("," if row.endswith(",") else ",1") for task, row in rows.items()}  # fold
    tables = {p.stem: p.read_text().splitlines()[1:] for p in tmp_path.glob("*.csv")}
    assert tables.pop("crema-all-emotion") == [
        "CREMA-D/AudioWAV/1025_IEO_SAD_X.wav,SAD,1025,1",
        "CREMA-D/AudioWAV/1026_IEO_SAD_XX.wav,SAD,1026,2",
    ]
    assert tables == {task: [row] for task, row in rows.items()}
    study = read_config(ROOT / "config/selectors.yaml")
    assert {one["path"] for one in study["datasets"]} == {f"data/{task}.csv" for task in rows}

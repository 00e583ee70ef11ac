import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from pydantic import create_model

from atlas.checks import CHECKS
from atlas.config import Config, read_config
from atlas.corpora.clips import COLUMNS
from atlas.encoders.presets import PRESETS
from atlas.manual import check_rows, generated
from atlas.report.glossary import BASICS, TERMS
from benchmarks.tasks import write_tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
STAND_INS = {"AUDIO": "demo/synthetic-voices", "NEW_AUDIO": "new-clips", "ENCODER": "whisper-small"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page, **stand_ins):
    """Yield the words of each example. A synopsis, which has brackets, is none."""
    lines = re.findall(r"^    (?:\w+=\S+ )?audio-atlas (.*)", (ROOT / page).read_text(), re.M)
    for line in lines:
        if not re.search(r" \[", line):
            words = shlex.split(line, comments=True)
            yield [(STAND_INS | stand_ins).get(word, word) for word in words]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        file = page.parent / (name or page.name)
        assert file.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_pages_that_the_code_cites_exist():
    folders = ("atlas", "benchmarks", "config", "profiles", "rules", "tests")
    files = (file for name in folders for file in (ROOT / name).rglob("*"))
    texts = (f.read_text("utf-8") for f in files if f.suffix in (".py", ".yaml", ".smk", ".html"))
    cited = {page for text in texts for page in re.findall(r"docs/[\w-]+\.md", text)}
    assert "docs/adapters.md" in cited
    assert [page for page in cited if not (ROOT / page).is_file()] == []


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\((docs/[\w-]+\.md)", (ROOT / "README.md").read_text())
    assert {ROOT / page for page in linked} == set(ROOT.glob("docs/*.md"))


def test_the_citation_names_the_paper_as_the_manual_does():
    (paper,) = yaml.safe_load((ROOT / "CITATION.cff").read_text())["references"]
    assert f'"{paper["title"]}"' in " ".join((ROOT / "docs/paper.md").read_text().split())


def test_the_generated_lists_are_current_and_describe_everything():
    stale = [file for file, text in generated(ROOT).items() if file.read_text("utf-8") != text]
    assert stale == [], "Run: python -m atlas.manual"


def test_a_key_without_a_description_is_refused(monkeypatch):
    monkeypatch.setattr("atlas.manual.Config", create_model("More", __base__=Config, new=(int, 1)))
    with pytest.raises(ValueError, match="new has no description"):
        generated(ROOT)


@pytest.mark.parametrize("docstring", ["", "clips: how many there are."])
def test_a_check_without_a_description_is_refused(docstring, monkeypatch):
    monkeypatch.setitem(CHECKS, "new", ("note", docstring))
    with pytest.raises(ValueError, match="new has no description"):
        list(check_rows())


def test_the_commented_config_holds_every_key_at_its_default():
    assert read_config(ROOT / "config/config.yaml") == Config().model_dump()


def test_the_presets_are_listed():
    text = (ROOT / "docs/encoders.md").read_text()
    assert dict(re.findall(r"`([\w-]+)` \| (\w+/[\w-]+)", text)) == PRESETS


@pytest.mark.parametrize("name", ["", "-audit", "-folds"])
def test_the_reproduction_has_valid_configs_for_its_commands(name):
    file = f"config/reproduction{name}.yaml"
    assert f"--configfile {file}" in (ROOT / "docs/paper.md").read_text()
    assert read_config(ROOT / file)["datasets"][0]["metric"] == "macro_f1"


def test_the_guide_to_a_cluster_names_every_rule_that_asks_for_a_gpu():
    text = "".join(file.read_text() for file in ROOT.glob("rules/*.smk"))
    rules = re.findall(r"^rule (\w+):\n((?: .*\n)+)", text, re.MULTILINE)
    named = yaml.safe_load(blocks("docs/cluster.md", "yaml")[0])["set-resources"]
    assert set(named) == {name for name, body in rules if "gpu=" in body}


def test_the_formats_name_the_columns_of_a_clip_list_in_order():
    text = (ROOT / "docs/formats.md").read_text().partition("Its columns are")[2].partition(".")[0]
    assert re.findall(r"`(\w+)`", text) == COLUMNS


def test_no_term_is_defined_twice():
    names = [term.name.casefold() for term in (*BASICS, *TERMS)]
    assert len(names) == len(set(names))


def test_the_example_config_is_valid(tmp_path):
    (tmp_path / "atlas.yaml").write_text(blocks("docs/config.md", "yaml")[0])
    assert len(read_config(tmp_path / "atlas.yaml")["encoders"]) == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_estimator_examples_run(demo_audio, tiny_wav2vec2, tiny_whisper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_audio, "demo/synthetic-voices")
    shutil.copy(demo_audio / "rising/00.wav", "clip.wav")
    monkeypatch.setitem(PRESETS, "wav2vec2-base-960h", str(tiny_wav2vec2))
    monkeypatch.setitem(PRESETS, "whisper-tiny", str(tiny_whisper))
    names = {}
    exec("".join(blocks("docs/python.md", "python")[:2]), names)
    assert names["vectors"].shape == (1, 32)
    assert names["labels"][0] in names["selector"].classes_
    assert names["hertz"].shape == (2,)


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

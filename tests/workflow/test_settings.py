"""How a command's options join DIR/config.yaml."""

import pytest

from atlas import InputError
from atlas.cli.settings import Request, merge, save


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(audio="calls.csv", encoders=("whisper-tiny",), **options):
        merged = merge(Request(audio, encoders, ".", **options), tmp_path / "config.yaml")
        save(merged.config, tmp_path / "config.yaml")
        return merged

    return run


def test_entries_add_up_with_whole_paths(command, tmp_path):
    command(max_seconds=5)
    merged = command("birds.tsv", ["openai/whisper-tiny", "owner/model"], label="species")
    assert merged.encoders == ["whisper-tiny", "model"]
    assert merged.config["datasets"] == [
        {"name": "calls", "path": str(tmp_path / "calls.csv"), "max_seconds": 5},
        {"name": "birds", "path": str(tmp_path / "birds.tsv"), "label": "species"},
    ]
    assert merged.notes == []


def test_an_earlier_setting_stays_and_the_user_is_told(command):
    command(max_seconds=5, precision="float32")
    (note,) = command().notes
    assert note.endswith("precision=float32, datasets.calls.max_seconds=5.0.")
    merged = command(precision="mixed", assignments=["datasets.calls.max_seconds=null"])
    assert "max_seconds" not in merged.config["datasets"][0]
    assert [note.split(",")[0] for note in merged.notes] == [
        "precision changed from float32 to mixed",
        "datasets.calls.max_seconds changed from 5.0 to unset",
    ]


def test_a_command_without_max_clips_reads_its_dataset_whole(command):
    command("birds.csv", max_clips=50)
    assert [entry["max_clips"] for entry in command(max_clips=20).config["datasets"]] == [50, 20]
    assert command(max_clips=20).notes == []
    merged = command()
    assert [entry.get("max_clips") for entry in merged.config["datasets"]] == [50, None]
    assert merged.notes[0].startswith("datasets.calls.max_clips changed from 20 to unset")


def test_a_shared_name_says_how_to_rename(command):
    command("a/calls.csv", ["one/model"])
    with pytest.raises(InputError, match=r"share the name 'Calls'.*--name NAME"):
        command("b/Calls.csv")
    with pytest.raises(InputError, match=r"share the name 'model'.*-e NAME=two/model"):
        command("a/calls.csv", ["two/model"])
    merged = command("b/calls.csv", ["other=two/model"], name="later")
    assert (merged.encoders, merged.dataset) == (["other"], "later")
    assert command("a/calls.csv", ["other"]).config == merged.config


def test_the_window_is_set_on_whispers_alone(command, tiny_whisper):
    merged = command(encoders=["hubert-base", str(tiny_whisper)], whisper_window="trimmed")
    assert [entry.get("whisper_window") for entry in merged.config["encoders"]] == [None, "trimmed"]
    assert "changes nothing" in command(encoders=["hubert-base"], whisper_window="padded").notes[0]


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("seed", "KEY=VALUE"),
        ("seed=[", "not valid YAML"),
        ("seed=010", "would be read as 8"),
        ("seed.x=1", "seed"),
        ("output=elsewhere", "-o"),
        ("datasets.call.metric=accuracy", "Did you mean 'calls'"),
        ("datasets.calls.name=other", "--name"),
    ],
)
def test_a_wrong_assignment_is_refused(command, assignment, cause):
    with pytest.raises(InputError, match=cause):
        command(assignments=[assignment])


def test_the_users_comments_are_not_lost(command, tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 7  # as in the thesis\n")
    assert command().config["seed"] == 7
    assert "as in the thesis" in (tmp_path / "config.commented.yaml").read_text()

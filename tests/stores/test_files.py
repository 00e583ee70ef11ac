import json
from pathlib import Path

import pytest

from atlas.errors import InputError
from atlas.files import file_states, fingerprint, publish, read_json, write_json


def publish_folder(path, name):
    with publish(path) as draft:
        draft.mkdir()
        (draft / name).touch()


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_a_published_folder_replaces_the_old_one_whole(tmp_path):
    publish_folder(tmp_path / "store", "old")
    publish_folder(tmp_path / "store", "new")
    assert tree(tmp_path) == ["store", "store/new"]


def test_the_old_folder_survives_a_failure_of_the_last_rename(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    publish_folder(tmp_path / "store", "old")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        publish_folder(tmp_path / "store", "new")
    assert tree(tmp_path) == ["store", "store/old"]


def test_json_keeps_any_text_and_says_how_it_was_made(tmp_path):
    names = ["ẹ̀kọ́.wav", b"latin-\xe9.wav".decode(errors="surrogateescape")]
    write_json(tmp_path / "a.json", {"names": names})
    found = json.loads((tmp_path / "a.json").read_text(encoding="utf-8"))
    assert found == read_json(tmp_path / "a.json")
    assert (found["format_version"], found["names"]) == (1, names)
    assert {"audio-atlas", "torch", "transformers"} <= found["versions"].keys()


def test_nan_is_never_written(tmp_path):
    with pytest.raises(ValueError, match="not JSON compliant"):
        write_json(tmp_path / "a.json", {"score": float("nan")})
    assert tree(tmp_path) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"format_version": 1', "is damaged"),
        (b"\xff\x01", "is damaged"),
        (b"[1]", "not written by audio-atlas"),
        (b"{}", "not written by audio-atlas"),
        (b'{"format_version": 2}', "Upgrade"),
    ],
)
def test_a_bad_json_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.json .*{cause}"):
        read_json(tmp_path / "a.json")


def test_a_fingerprint_follows_values_and_not_the_order_of_keys():
    assert fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1})
    assert fingerprint({"a": 1, "b": 2}) != fingerprint({"a": 2, "b": 1})


def test_file_states_follow_creation_and_edits(tmp_path):
    path = tmp_path / "clip.wav"
    states = {file_states([path])}
    for content in ("a", "ab"):
        path.write_text(content)
        states |= {file_states([path]), file_states([path])}
    assert len(states) == 3

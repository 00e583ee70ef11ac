import os

import pytest

from atlas.audio import inspect_audio
from atlas.corpora.discover import list_corpus
from atlas.errors import InputError
from tests.corpora.helpers import class_folders
from tests.sounds import encode, tone, write_noises


def listed(root):
    return {entry.clip_id: (entry.label, entry.split) for entry in list_corpus(root).entries}


def test_the_top_folder_is_the_label(tmp_path):
    write_noises(tmp_path, ["dog/a.WAV", "dog/park/b.wav", "sea waves/a.wav", "loose.wav"])
    assert list_corpus(tmp_path).layout == "class folders"
    assert listed(tmp_path) == {
        "dog/a.WAV": ("dog", ""),
        "dog/park/b.wav": ("dog", ""),
        "sea waves/a.wav": ("sea waves", ""),
        "loose.wav": ("", ""),
    }


def test_a_phones_recording_is_found_beside_other_formats_and_loads(tmp_path):
    encode(write_noises(tmp_path, ["a.wav"]) / "b.3gp", tone(seconds=1), codec="aac")
    assert list(listed(tmp_path)) == ["a.wav", "b.3gp"]
    assert inspect_audio(tmp_path / "b.3gp", None).seconds == pytest.approx(1, abs=0.1)


def test_a_flat_folder_has_no_labels_and_litter_is_ignored(tmp_path):
    litter = ["._a.wav", "__MACOSX/a.wav", ".git/a.wav", "@eaDir/a.wav", "notes.txt", "a.wav.asd"]
    write_noises(tmp_path, ["b.wav", "a.wav", *litter])
    assert list_corpus(tmp_path).layout == "flat folder"
    assert list(listed(tmp_path).items()) == [("a.wav", ("", "")), ("b.wav", ("", ""))]


def test_split_folders_are_not_classes(tmp_path):
    write_noises(tmp_path, ["Train/dog/a.wav", "val/cat/a.wav", "test/dog/a.wav", "test/b.wav"])
    assert listed(tmp_path) == {
        "Train/dog/a.wav": ("dog", "train"),
        "val/cat/a.wav": ("cat", "validation"),
        "test/dog/a.wav": ("dog", "test"),
        "test/b.wav": ("", "test"),
    }


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    class_folders(tmp_path / "corpus", dog=1)
    class_folders(tmp_path / "elsewhere", cat=1)
    (tmp_path / "corpus/cat").symlink_to(tmp_path / "elsewhere/cat")
    (tmp_path / "corpus/dog/up").symlink_to(tmp_path / "corpus")
    assert list(listed(tmp_path / "corpus")) == ["cat/0.wav", "dog/0.wav"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "No audio found"),
        (["data/dog/a.wav", "data/cat/a.wav"], "only one class folder, 'data'"),
        (["train/a.wav", "test/a.wav", "extra/a.wav"], "split folders test, train beside"),
        (["fold1/a.wav", "fold2/a.wav"], "folds, not classes"),
    ],
)
def test_folders_that_are_not_classes(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        list_corpus(write_noises(tmp_path, names))


def test_wrong_paths(tmp_path):
    write_noises(tmp_path, ["a.wav"])
    with pytest.raises(InputError, match="absent does not exist"):
        list_corpus(tmp_path / "absent")
    with pytest.raises(InputError, match="is one clip"):
        list_corpus(tmp_path / "a.wav")
    with pytest.raises(InputError, match="is a folder, so it has no column 'species'"):
        list_corpus(tmp_path, "species")


@pytest.mark.parametrize("name", [b"corpus/caf\xe9.wav", b"caf\xe9/a.wav"])
def test_a_name_that_is_not_utf8(tmp_path, name):
    path = tmp_path / os.fsdecode(name)
    try:
        write_noises(path.parent, [path.name])
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    with pytest.raises(InputError, match="is not UTF-8"):
        list_corpus(path.parent)


def test_the_signature_follows_the_audio(tmp_path):
    first = list_corpus(class_folders(tmp_path, dog=2, cat=2)).signature()
    (tmp_path / "notes.txt").write_text("not audio")
    assert list_corpus(tmp_path).signature() == first
    assert list_corpus(write_noises(tmp_path, ["dog/0.wav"], seconds=0.1)).signature() != first

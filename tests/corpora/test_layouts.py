import shutil
from collections import Counter
from itertools import product

import numpy as np
import pytest

from atlas.corpora.discover import list_corpus
from atlas.errors import InputError
from tests.corpora.helpers import check, count, values, warned, write_table
from tests.sounds import LFS_POINTER, encode, noise, write_noises, write_wav

ESC_HEADER = "filename,fold,target,category,esc10,src_file,take"
URBAN_HEADER = "slice_file_name,fsID,start,end,salience,fold,classID,class"


def settings(root):
    listing = list_corpus(root)
    return listing.layout, listing.max_seconds, listing.metric


def crema_names(actors, emotions=("ANG", "SAD")):
    takes = product(actors, ("DFA", "TIE"), emotions)
    return [f"{actor}_{sentence}_{emotion}_XX.wav" for actor, sentence, emotion in takes]


@pytest.fixture
def esc50(tmp_path):
    rows = [
        (f"{fold}-{fold}{target}-{take}-{target}.wav", fold, target, name, True, f"{fold}{target}")
        for fold, (target, name), take in product(range(1, 6), enumerate(["dog", "rain"]), "AB")
    ]
    write_table(tmp_path / "meta/esc50.csv", ESC_HEADER, rows)
    write_noises(tmp_path / "audio", [row[0] for row in rows])
    return tmp_path


def test_esc50_tests_on_fold_5_and_crops(esc50):
    write_wav(esc50 / "audio/1-10-A-0.wav", noise(0, seconds=6))
    corpus = check(esc50)
    assert settings(esc50) == ("ESC-50", 5, "accuracy")
    assert corpus.split_by == "official"
    assert values(corpus, "fold", "test") == {"5"}
    assert values(corpus, "group", "test") == {"50", "51"}
    assert count(corpus, "train") == {"dog": 8, "rain": 8}
    assert corpus.clips[0].seconds == 5
    assert count(check(esc50, "target"), "test") == {"0": 2, "1": 2}


@pytest.mark.parametrize(
    ("table", "content", "clip_id"),
    [
        ("meta/esc50.csv", "Filename;Fold;Category;Src_File\na.wav;5,0;{};7,0", "audio/a.wav"),
        ("UrbanSound8K.csv", "slice_file_name,fold,class,fsID\na.wav,10.0,{},7.0", "fold10/a.wav"),
    ],
)
def test_a_layouts_table_that_was_saved_again_keeps_its_folds(tmp_path, table, content, clip_id):
    (tmp_path / "meta").mkdir()
    (tmp_path / table).write_text(content.format("dog\xa0bark"), "utf-8-sig")
    (clip,) = list_corpus(tmp_path).entries
    assert (clip.clip_id, clip.label, clip.group, clip.split) == (clip_id, "dog bark", "7", "test")


def test_a_part_without_the_test_fold_is_not_called_official(esc50):
    for path in esc50.glob("audio/5-*"):
        path.unlink()
    corpus = check(esc50, max_skipped=1)
    assert corpus.split_by == "seeded"
    assert count(corpus, "test") == {"dog": 2, "rain": 2}
    assert "not comparable with published" in warned(corpus)


def test_a_layouts_table_without_rows(esc50):
    write_table(esc50 / "meta/esc50.csv", ESC_HEADER, [])
    with pytest.raises(InputError, match=r"esc50\.csv has a header but no rows"):
        check(esc50)


def test_esc_class_folders_take_the_fold_from_the_name(tmp_path):
    clips = product([(1, "Dog bark"), (2, "Rain")], range(1, 6))
    write_noises(tmp_path, [f"00{n} - {name}/{f}-{n}{f}-A.wav" for (n, name), f in clips])
    corpus = check(tmp_path)
    assert settings(tmp_path) == ("ESC class folders", 5, "accuracy")
    assert values(corpus, "group", "test") == {"15", "25"}
    assert count(corpus, "train") == {"001 - Dog bark": 4, "002 - Rain": 4}


@pytest.mark.parametrize(("table", "audio"), [("metadata", "audio"), ("", "")])
def test_urbansound8k_has_folds_for_folders_and_mixed_formats(tmp_path, table, audio):
    formats = [(44_100, "pcm_s24le"), (8000, "pcm_u8"), (22_050, "adpcm_ms")]
    rows = []
    for fold, (number, name) in product(range(1, 11), enumerate(["siren", "drilling"])):
        file = f"{fold}{number}-{number}-0-0.wav"
        rows.append((file, f"{fold}{number}", 0, 1, 1, fold, number, name))
        rate, codec = formats[fold % 3]
        samples = np.tile(noise(file, rate=rate)[:, None], 2) if number else noise(file, rate=rate)
        encode(tmp_path / audio / f"fold{fold}" / file, samples, rate, codec)
    write_table(tmp_path / table / "UrbanSound8K.csv", URBAN_HEADER, rows)
    corpus = check(tmp_path, max_skipped=0)
    assert settings(tmp_path) == ("UrbanSound8K", 5, "accuracy")
    assert values(corpus, "fold", "validation") == {"9"}
    assert values(corpus, "fold", "test") == {"10"}
    assert values(corpus, "group", "test") == {"100", "101"}
    assert count(corpus, "train") == {"siren": 8, "drilling": 8}


@pytest.mark.parametrize("inside", ["", "Data/genres_original"])
def test_gtzan_skips_its_broken_clip_without_moving_the_split(tmp_path, inside):
    names = [f"{genre}/{genre}.{n:05}.wav" for genre in ("jazz", "pop") for n in range(100)]
    genres = write_noises(tmp_path / inside, [*names, "jazz/._jazz.00000.wav"])
    (genres / "jazz/jazz.00054.wav").write_bytes(bytes(range(256)) * 9)
    corpus = check(tmp_path)
    assert settings(tmp_path) == ("GTZAN", 30, "accuracy")
    assert count(corpus, "train") == {"jazz": 79, "pop": 80}
    for split, tens in (("validation", "8"), ("test", "9")):
        assert count(corpus, split) == {"jazz": 10, "pop": 10}
        assert {name[-6] for name in values(corpus, "clip_id", split)} == {tens}
    (warning,) = corpus.warnings
    assert warning.startswith("Skipped 1 of 200")
    assert "jazz.00054.wav" in warning


def test_crema_d_splits_by_a_fixed_hash_of_the_actor(tmp_path):
    write_noises(tmp_path, [f"{actor}_DFA_ANG_XX.wav" for actor in range(1001, 1092)])
    splits = {entry.group: entry.split for entry in list_corpus(tmp_path).entries}
    assert settings(tmp_path) == ("CREMA-D", 5, "macro_f1")
    assert Counter(splits.values()) == {"train": 70, "validation": 14, "test": 7}
    assert [int(actor) for actor in splits if splits[actor] == "test"] == [
        1019,
        1020,
        1039,
        1050,
        1062,
        1082,
        1088,
    ]


def test_crema_d_loads_its_odd_files_and_reports_them(tmp_path):
    names = crema_names([1001, 1006, 1019])
    wavs = write_noises(tmp_path / "AudioWAV", [*names, "1040_ITH_SAD_X.wav"])
    write_noises(tmp_path / "AudioMP3", [name.replace("wav", "mp3") for name in names])
    write_wav(wavs / "1076_MTI_SAD_XX.wav", np.zeros(800))
    shutil.copy(wavs / "1006_TIE_ANG_XX.wav", wavs / "1006_TIE_SAD_XX.wav")
    corpus = check(tmp_path, max_skipped=0)
    assert corpus.split_by == "official"
    assert Counter(clip.label for clip in corpus.clips) == {"ANG": 6, "SAD": 8}
    assert "different labels: AudioWAV/1006_TIE_ANG_XX.wav = AudioWAV/1006_TIE_SAD" in warned(
        corpus
    )
    assert "Silent clips were kept: AudioWAV/1076_MTI_SAD_XX.wav" in warned(corpus)


def test_a_clone_without_lfs_stops_whatever_may_be_skipped(tmp_path):
    for name in crema_names([1001]):
        (tmp_path / name).write_text(LFS_POINTER)
    with pytest.raises(InputError, match="git lfs pull"):
        check(tmp_path, max_skipped=1)


@pytest.mark.parametrize(
    "names",
    [
        [f"{name[9:12]}/{name}" for name in crema_names(range(1001, 1006))],
        [f"{c}/1-{c}{n}-{take}.wav" for c, n, take in product("12", range(5), "AB")],
    ],
)
def test_published_clips_in_other_folders_keep_their_groups(tmp_path, names):
    corpus = check(write_noises(tmp_path, names))
    assert corpus.split_by == "seeded"
    assert list(count(corpus, "test").values()) == [2, 2]
    assert not values(corpus, "group", "test") & values(corpus, "group", "train")
    assert "The official split is not used" in warned(corpus)


def test_a_folder_for_each_actor_makes_the_actor_the_class(tmp_path):
    write_noises(tmp_path, [f"{name[:4]}/{name}" for name in crema_names([1001, 1002])])
    assert count(check(tmp_path), "test") == {"1001": 1, "1002": 1}

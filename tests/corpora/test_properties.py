"""Generated tables, folders and configs give what was planted, or a refusal that names the file."""

import csv
import io
import json
import unicodedata
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from atlas.config import Config, parse_config, read_config
from atlas.corpora.clips import Clip, read_clips, write_clips
from atlas.corpora.discover import list_corpus
from atlas.errors import InputError

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)

TYPED = ["NA", "3", "007", "zéro", "it's {one}", 'a "b"', "=1+1", "a,b;c|d", "null", "path", "猫"]
letters = st.text("abAB019é猫,;|\"'=#{}-. ", min_size=1, max_size=6)
words = st.sampled_from(TYPED) | letters.map(lambda text: " ".join(text.split())).filter(bool)
names = words.filter(lambda name: not name.startswith("."))
splits = st.sampled_from(["", "train", "validation", "test"])
forms = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t"),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig"]),
        "accents": st.sampled_from(["NFC", "NFD"]),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "pad": st.sampled_from(["", " "]),
        "slash": st.sampled_from("/\\"),
        "title": st.booleans(),
        "gaps": st.booleans(),
    }
)
CLEAN = {
    "mine.csv": b'path,label,split\na.wav,dog,train\nb.wav,"c,t",test\n',
    "meta/esc50.csv": b"filename,fold,category,src_file\na.wav,1,dog,7\nb.wav,5,cat,8\n",
    "validated.tsv": b"client_id\tpath\tsentence\ns\ta.mp3\tDo\nt\tb.mp3\tNa\n",
    "train.tsv": b"7\ta.wav\tA\ta\ta |\t800\tMALE\n8\tb.wav\tB\tb\tb |\t800\tMALE\n",
    "train.csv": b"7,a.wav,A,a,a |,800,MALE\n8,b.wav,B,b,b |,800,MALE\n",
}
SCRAPS = [b"", b"\0", b"\xff", b"\r\n", b"path", *(bytes([sign]) for sign in b'"\n\t,;\\/:[{&*!-')]
slips = st.lists(st.tuples(st.integers(0, 99), st.integers(0, 9), st.sampled_from(SCRAPS)))


def save(path, header, rows, form):
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=form["delimiter"], lineterminator=form["end"], quoting=form["quoting"]
    )
    writer.writerows([["My clips", "spring"], []] if form["title"] else [])
    for row in [list(map(form["case"], header)), *rows]:
        writer.writerow([f"{form['pad']}{cell}{form['pad']}" for cell in row])
        writer.writerows([[""] * len(row), []] if form["gaps"] else [])
    path.write_bytes(text.getvalue().encode(form["encoding"]))
    return path


def damage(content, slips):
    for place, lost, scrap in slips:
        place %= len(content) + 1
        content = content[:place] + scrap + content[place + lost :]
    return content


def outcome(read, path):
    """Return what was read, or None after a refusal, which must name the file."""
    try:
        return read(path)
    except InputError as error:
        message = str(error)
    assert str(path) in message
    return None


@quick
@given(st.lists(st.tuples(names, words, words, splits), min_size=1, max_size=5), forms, st.data())
def test_a_table_gives_its_rows_however_it_is_saved(rows, form, data):
    planted = [(f"x/{n}{name}.wav", *rest) for n, (name, *rest) in enumerate(rows)]
    header = data.draw(st.permutations(["path", "label", "group", "split", "notes"]))
    cells = [
        {"path": path.replace("/", form["slash"]), "group": group, "split": form["case"](split)}
        | {"label": unicodedata.normalize(form["accents"], label), "notes": "x"}
        for path, label, group, split in planted
    ]
    with TemporaryDirectory() as folder:
        ordered = [[row[name] for name in header] for row in cells]
        table = save(Path(folder, "t.csv"), header, ordered, form)
        entries = list_corpus(table).entries
    assert [(e.clip_id, e.label, e.group, e.split) for e in entries] == planted
    assert [e.path for e in entries] == [Path(folder, row[0]) for row in planted]


@quick
@given(st.lists(words, min_size=1, max_size=4), forms, st.booleans())
def test_a_speech_corpus_gives_its_sentences_however_it_is_saved(sentences, form, fleurs):
    if form["delimiter"] == "\t":  # only quotes everywhere tell it from the published form
        form = form | {"quoting": csv.QUOTE_ALL}
    numbered = list(enumerate(sentences))
    header, rows = ["client_id", "path", "sentence"], [["s", f"{n}.wav", s] for n, s in numbered]
    if fleurs:
        header, rows = [], [[7, f"{n}.wav", s, "a", "a |", 800, "MALE"] for n, s in numbered]
    with TemporaryDirectory() as folder:
        Path(folder, "audio/train" if fleurs else "clips").mkdir(parents=True)
        save(Path(folder, "train.tsv"), header, rows, form)
        entries = list_corpus(folder).entries
    assert [(e.path.name, e.transcript) for e in entries] == [(f"{n}.wav", s) for n, s in numbered]


@pytest.mark.parametrize("name", CLEAN)
@quick
@given(slips=slips)
def test_a_damaged_table_is_read_or_refused(name, slips):
    with TemporaryDirectory() as folder:
        for inside in ("meta", "clips", "audio/train"):
            Path(folder, inside).mkdir(parents=True)
        Path(folder, name).write_bytes(damage(CLEAN[name], slips))
        found = outcome(list_corpus, Path(folder, name if name == "mine.csv" else ""))
        if found:
            assert found.entries
            assert len(found.signature()) == 64
    assert slips or len(found.entries) == 2


@quick
@given(
    st.lists(st.lists(names, max_size=2), max_size=6),
    st.sampled_from([".wav", ".WAV", ".flac", ".Mp3"]),
    st.sampled_from([".DS_Store", "._0.wav", "Thumbs.db", "__MACOSX/0.wav", ".git/0.wav"]),
    st.sampled_from(["", "train"]),
)
def test_folders_give_their_top_names_as_labels(places, suffix, litter, split):
    places = [[name.lower() for name in place] for place in places]  # for any file system
    planted = {
        Path(split, *place, f"{n}{suffix}").as_posix(): ("".join(place[:1]), split)
        for n, place in enumerate(places)
    }
    with TemporaryDirectory() as folder:
        for name in planted:
            for file in (Path(folder, name), Path(folder, name).parent / litter):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
        found = outcome(list_corpus, folder)
    if not planted or len({label for label, _ in planted.values()} - {""}) == 1:
        assert found is None
    else:
        listed = [(e.clip_id, (e.label, e.split)) for e in found.entries]
        assert listed == sorted(planted.items(), key=lambda item: item[0].split("/"))


@quick
@given(st.lists(words | st.text("'=+-@\t\r\n1. "), min_size=1, max_size=4))
def test_a_clip_list_keeps_any_text_and_holds_no_formula(texts):
    clips = [Clip(t, t, t, t, t, "train", 0.5, "0" * 64, t, 1, t) for t in texts]
    with TemporaryDirectory() as folder:
        write_clips(path := Path(folder, "clips.csv"), clips)
        assert read_clips(path) == clips
        with path.open(newline="", encoding="utf-8") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
    for cell in cells:
        assert not cell.startswith(tuple("=+-@\t\r")) or cell[1:].replace(".", "", 1).isdigit()


@quick
@given(words, words, st.integers(0, 2**32 - 1), forms, st.sampled_from([True, False, "json"]))
def test_a_config_gives_its_values_however_it_is_saved(path, label, seed, form, style):
    planted = {"seed": seed, "datasets": [{"name": "a", "path": path, "label": label}]}
    text = yaml.safe_dump(planted, default_flow_style=style, allow_unicode=form["gaps"])
    text = json.dumps(planted) if style == "json" else text
    text = ("# My study\n\n" * form["title"] + text).replace("\n", form["pad"] + form["end"])
    with TemporaryDirectory() as folder:
        (file := Path(folder, "c.yaml")).write_bytes(text.encode(form["encoding"]))
        config = parse_config(read_config(file), file)
    assert (config.seed, config.datasets[0].path, config.datasets[0].label) == (seed, path, label)


keys = st.sampled_from([*Config.model_fields, "name", "path", "checkpoint", "k", "typo", 1])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)


@settings(quick, max_examples=150)
@given(st.dictionaries(keys, values, max_size=2), st.just([]) | slips)
def test_any_config_is_read_or_refused(content, slips):
    with TemporaryDirectory() as folder:
        text = yaml.safe_dump(content, sort_keys=False).encode()
        (file := Path(folder, "c.yaml")).write_bytes(damage(text, slips))
        found = outcome(read_config, file)
    assert found is None or slips or found == content
    assert found is None or found.keys() <= Config.model_fields.keys()

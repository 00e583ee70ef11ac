"""A sample of a corpus: what it holds, what it leaves unopened, and what its record says."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from atlas.corpora.clips import read_clips
from atlas.corpora.listing import Entry, Listing
from atlas.corpora.sampling import sampled
from atlas.errors import InputError
from atlas.events import Event
from atlas.files import read_json, write_json
from atlas.record import Sample
from atlas.tasks.detect.recordings import as_cell
from tests.analyses.stages import make_clips, run, run_stages
from tests.sounds import tone, write_wav


def corpus(count, task="classify", **columns):
    """columns: each gives a clip's cell from its number."""
    entries = [Entry(f"{n}.wav", Path(f"/{n}.wav")) for n in range(count)]
    entries = [replace(e, **{k: f(n) for k, f in columns.items()}) for n, e in enumerate(entries)]
    return Listing("corpus", "table", entries, task=task)


def tally(listing, role):
    return Counter(getattr(entry, role) for entry in listing.entries)


def uneven(n):
    return "rare" if n < 12 else "single" if n == 12 else "common" if n % 4 else "other"


def test_classes_keep_their_shares_and_rare_ones_are_kept_in():
    found = sampled(corpus(4000, label=uneven), 211, 0)
    assert tally(found, "label") == {"rare": 10, "single": 1, "common": 150, "other": 50}
    assert found.sample == Sample(size=211, of=4000, counts="clips", labelled_left_out=3789)
    assert "Rare labels were kept in, and hold 4% of it" in found.warnings[0]
    (even,) = sampled(corpus(400, label=lambda n: "ab"[n % 2]), 41, 0).warnings
    assert "41 of the 400 clips" in even
    assert "Rare" not in even


def test_it_is_seeded_nested_and_the_same_in_any_order_of_rows():
    whole = corpus(900, label=uneven, group=lambda n: str(n % 31))
    small, large, other = (set(sampled(whole, *a).entries) for a in [(40, 0), (200, 0), (40, 1)])
    assert small < large
    assert len(small & other) < 20
    assert set(sampled(replace(whole, entries=whole.entries[::-1]), 40, 0).entries) == small
    assert sampled(whole, 900, 0) is sampled(whole, None, 0) is whole


def test_every_split_fold_and_group_has_its_part():
    whole = corpus(
        6000,
        label=lambda n: "ab"[n % 2],
        split=lambda n: "test" if n < 100 else "validation" if n < 200 else "train",
        fold=lambda n: str(n // 2 % 5),
        group=lambda n: "most" if n > 300 else str(n // 50),
    )
    found = sampled(whole, 190, 0)
    assert tally(found, "split") == pytest.approx(
        {"train": 145, "validation": 22.5, "test": 22.5}, abs=1
    )
    assert [*tally(found, "fold").values()] == pytest.approx([38] * 5, abs=3)
    assert tally(found, "group").keys() == tally(whole, "group").keys()
    assert tally(found, "group")["most"] > 115


def test_spans_are_drawn_from_every_recording():
    spans = [
        Entry(f"{n % 20}.wav#t={n},{n + 1}", Path(f"{n % 20}.wav"), start=n, end=n + 1)
        for n in range(1000)
    ]
    found = sampled(Listing("corpus", "table", spans), 60, 0)
    assert set(tally(found, "path").values()) == {3}


@pytest.mark.parametrize(("task", "role"), [("classify", "label"), ("transcribe", "transcript")])
def test_labelled_clips_come_before_the_others(task, role):
    whole = corpus(1000, task, **{role: lambda n: "" if n % 25 else "ab"[n % 2]})
    assert tally(sampled(whole, 100, 0), role) == {"": 60, "a": 20, "b": 20}
    assert [sampled(whole, n, 0).sample.labelled_left_out for n in (30, 40)] == [10, 0]


def test_numbers_keep_their_range_and_tags_their_rare_ones():
    numbers = sampled(corpus(1000, "regress", label=str), 50, 0)
    assert set(Counter(int(e.label) // 100 for e in numbers.entries).values()) == {5}
    tags = corpus(1000, "tag", label=lambda n: "a; z" if n < 3 else ["a", "a; b", "none"][n % 3])
    assert tally(sampled(tags, 30, 0), "label") == {"a; z": 3, "a": 9, "a; b": 9, "none": 9}


def test_events_are_sampled_by_whole_recordings():
    whole = corpus(100, "detect", events=lambda n: as_cell([Event(0, 1, "frog" if n else "owl")]))
    later = [replace(entry, start=5.0, events="[]") for entry in whole.entries]
    found = sampled(replace(whole, entries=[*whole.entries, *later]), 6, 0)
    assert [*tally(found, "path").values()] == [2] * 6
    assert whole.entries[0] in found.entries
    assert found.sample.words == "a sample of 6 of 100 recordings"


def test_a_sample_too_small_for_the_classes_is_refused():
    whole = corpus(300, label=lambda n: str(n % 30))
    with pytest.raises(InputError, match="Raise --max-clips to 30 "):
        sampled(whole, 29, 0)
    assert len(tally(sampled(whole, 30, 0), "label")) == 30


def test_the_other_files_are_neither_opened_nor_skipped(tmp_path):
    (table := tmp_path / "all.csv").write_text(
        "path,label,group\n" + "".join(f"{n}.wav,{'ab'[n % 2]},{n // 10}\n" for n in range(100))
    )
    whole = corpus(100, label=lambda n: "ab"[n % 2], group=lambda n: str(n // 10))
    for n, entry in enumerate(whole.entries):
        (tmp_path / entry.clip_id).write_text("This would be skipped, if it were opened.")
        if entry in sampled(whole, 20, 3).entries:
            write_wav(tmp_path / entry.clip_id, tone(200 + 20 * n))
    how = {"max_skipped": 0, "test_fraction": 0.2, "seed": 3}
    found = run("clips", tmp_path, "corpus", audio={"path": str(table), "max_clips": 20}, **how)
    assert found["clips"] == {"used": 20, "skipped": 0}
    assert (found["sample"]["size"], found["sample"]["of"]) == (20, 100)
    assert "only_a_sample" in [check["name"] for check in found["checks"]]
    sides = {(clip.group, clip.split) for clip in read_clips(tmp_path / "clips.csv")}
    assert Counter(split for _, split in sides) == {"train": 8, "test": 2}


@pytest.mark.parametrize(
    ("apart", "labelled", "could", "words"),
    [
        ((0, 3, 0.3), 1, False, "More clips are unlikely to change the layer."),
        ((0, 1, 1), 1, True, "More clips could change the layer, for a gain of up to 0."),
        ((0, 3, 0.3), 0, False, "More clips would not change this proposal"),
        ((0, 3, 0.3), "left out", None, "This sample cannot tell whether more clips would change"),
    ],
)
def test_the_record_says_whether_more_clips_could_change_the_layer(
    tmp_path, apart, labelled, could, words
):
    rng, classes = np.random.default_rng(0), np.arange(150) % 2
    layers = [(rng.normal(size=(150, 3)) + a * classes[:, None]).astype("f4") for a in apart]
    clips = make_clips(classes if labelled == 1 else [-1] * 150, ["train"] * 120 + ["test"] * 30)
    assert "sample" not in run_stages(tmp_path, clips, layers)["record"]
    sample = {"size": 150, "of": 9000, "counts": "clips", "labelled_left_out": bool(labelled) * 9}
    write_json(tmp_path / "corpus.json", read_json(tmp_path / "corpus.json") | {"sample": sample})
    record = run("record", tmp_path, encoder="encoder", dataset="dataset")
    assert record["sample"]["layer_could_change"] is could
    assert record["summary"].startswith("This is from a sample of 150 of 9,000 clips. ")
    assert words in record["summary"]
    if could is False and labelled:
        assert (record["selected_layer"], record["sample"]["most_to_gain"]) == (1, 0)

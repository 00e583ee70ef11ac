import os
import shutil

import pytest

from atlas.config import read_config
from atlas.errors import InputError
from tests.labelling.loop import Loop, answered, labels, read, truth, write

TINY = ["whisper-tiny"]


def raised(record):
    return {one["name"] for one in record["checks"]}


def test_two_rounds_keep_the_labels_the_split_and_the_settings(loop, pile, downloads):
    shutil.copy(pile / "0_.wav", pile / "0_copy.wav")
    loop.select(pile, TINY, max_seconds=0.2)
    splits = {clip.path: clip.split for clip in loop.clips}
    rows = loop.suggest(15)
    assert rows == loop.suggest(15)
    assert [row["suggested"] for row in rows] == [*map(str, range(1, 16)), *[""] * 31]
    kinds = [(row["picked"], row["split"]) for row in rows[:15]]
    assert kinds == [("spread", "train"), ("random", "test"), *[("spread", "train")] * 3] * 3

    first = answered(rows)
    record = loop.select(write(downloads / "pile (1).csv", first, delimiter=";"))
    assert (record["dataset"], record["settings"]["max_seconds"]) == ("pile", 0.2)
    assert (record["score"], record["scored_clips"]) == (1, 3)
    assert not raised(record) & {"picked_clips_scored", "unread_splits", "unread_targets"}

    (downloads / "pile (1).csv").unlink()
    rows = loop.suggest(99)
    assert labels(rows) == labels(first)
    asked = [row for row in rows if row["suggested"]]
    assert len(asked) == 45 - 15  # all that is left, but for one of the two copies
    assert {row["picked"] for row in asked} == {"unsure", "random"}
    assert not labels(asked)
    write(loop.table, answered(rows))
    loop.select(loop.table)
    assert {clip.path: clip.split for clip in loop.clips} == splits
    assert sum(clip.label == truth(clip.path) for clip in loop.clips) == 45
    with pytest.raises(InputError, match="none to suggest"):
        loop.suggest(1)


def test_labels_that_select_has_not_seen_are_kept(loop, pile, downloads):
    loop.select(pile, TINY)
    rows = loop.suggest(9)
    saved = answered(rows)
    saved[0] |= {"label": "", "picked": "skipped"}
    write(downloads / f"{loop.found.desk.download} (2).csv", saved)
    write(downloads / "pile-0123abcd.csv", [row | {"label": "of another folder"} for row in rows])
    rows[-1] |= {"label": "typed"}
    write(loop.table, [row | {"comment": "=mine"} for row in rows])

    again = loop.suggest(9)
    assert labels(again) == labels(saved) | labels(rows)
    assert not {row["path"] for row in again[:9]} & {row["path"] for row in [*saved[:9], rows[-1]]}
    assert {row["comment"] for row in again} == {"'=mine"}

    # A correction outlasts the download that had the mistake, and a copy that lacks it.
    wrong = saved[1]["path"]
    write(loop.table, [row | {"label": "mended"} if row["path"] == wrong else row for row in again])
    loop.configure(write(downloads / "pile.csv", answered(again)[:20]))
    expected = labels(answered(again)) | {wrong: "mended"}
    assert labels(read(loop.table)) == expected
    assert len(read(loop.table)) == 45


def test_a_script_or_a_spreadsheet_loses_no_label(loop, pile, capsys):
    loop.select(pile, TINY)
    write(loop.table, first := answered(loop.suggest(9)))
    second = answered(loop.suggest(6))
    splits = {row["path"]: row["split"] for row in second}
    for damaged in (
        [{"path": row["path"], "label": row["label"]} for row in second[:6]],
        [row if row["suggested"] else row | {"label": ""} for row in second],
        first,  # from a window that was left open
    ):
        loop.configure(write(loop.table, damaged))
        assert "are put back" in capsys.readouterr().err
        assert labels(rows := read(loop.table)) == labels(second)
        assert {row["path"]: row["split"] for row in rows} == splits

    withdrawn, gone, *rest = second
    os.remove(gone["path"])
    loop.configure(write(loop.table, [withdrawn | {"label": "", "picked": "skipped"}, *rest]))
    assert labels(read(loop.table)) == labels(rest)

    # Excel needs a byte-order mark here, and a script that expects none still finds its columns.
    write(loop.table, [row | {"label": row["label"] and f"{row['label']}é"} for row in rest])
    loop.suggest(1)
    assert loop.table.read_text("utf-8").startswith("\ufeffpicked,path,label,suggested,split")


def test_another_folder_gets_the_labels_the_settings_and_the_cache(loop, pile, downloads):
    loop.select(pile, TINY, max_seconds=0.2)
    first = answered(loop.suggest(9))
    write(downloads / f"{loop.found.desk.download}.csv", first)
    other = Loop(loop.results.with_name("other"))
    assert other.select(loop.table, TINY)["settings"]["max_seconds"] == 0.2
    assert read_config(other.results / "config.yaml")["cache"] == str(loop.results / "cache")
    rows = other.suggest(3)
    marks = [{(r["path"], r["picked"]) for r in own if r["label"]} for own in (first, rows)]
    assert labels(rows) == labels(first)
    assert marks[0] == marks[1]
    assert other.configure(write(other.table, answered(rows))).max_seconds == 0.2


def test_the_record_knows_picks_that_are_copied_to_a_table_without_the_split(loop, pile):
    rows = [{"path": str(path), "kind": ""} for path in sorted(pile.iterdir())]
    loop.select(origin := write(pile.with_suffix(".csv"), rows), TINY, label="kind")
    asked = answered(loop.suggest(20))
    picks = {row["path"] for row in asked if row["picked"] == "spread"}
    bare = [{"path": path, "kind": truth(path)} for path in sorted(picks)]
    mine, other = Loop(loop.results, "mine"), Loop(loop.results.with_name("other"), "mine")
    for run, table, label in (
        (loop, origin, None),
        (mine, pile.with_name("mine.csv"), "kind"),
        (other, loop.results / "mine.csv", "kind"),
    ):
        record = run.select(write(table, bare), TINY, label=label)
        tested = picks & {clip.path for clip in run.clips if clip.split == "test"}
        assert f"biased: it rests on {len(tested)} clips" in " ".join(record["warnings"])

    # The marks go on into the next round's table.
    other.select(write(table, [*bare, *(r for r in rows if r["path"] not in picks)]))
    assert {r["path"] for r in other.suggest(3) if r["label"] and r["picked"] == "spread"} == picks

    whole = [row | {"kind": truth(row["path"])} for row in rows]
    assert "picked_clips_scored" not in raised(loop.select(write(origin, whole)))


def test_the_origin_can_grow_and_be_corrected(loop, pile, tmp_path):
    """Its spans, groups, folds and other columns come along."""
    rows = [
        {"file": f"pile/{n}_.wav", "start": "0.05", "end": "0.25", "kind": "", "who": f"-{n // 3}x"}
        | {"fold": str(n // 3 % 2), "session": str(n % 7)}
        for n in range(45)
    ]
    for row in rows[:3]:
        row["kind"] = truth(row["file"])
    origin, columns = tmp_path / "pile.csv", {"path": "file", "group": "who"}
    before = loop.select(write(origin, rows[:36]), TINY, label="kind", columns=columns)
    facts = {(c.path, c.start, c.end, c.group, c.fold, c.split) for c in loop.clips}
    write(loop.table, first := answered(loop.suggest(12)))
    after = loop.select(loop.table)
    assert {(c.path, c.start, c.end, c.group, c.fold, c.split) for c in loop.clips} == facts
    assert "unread_groups" in raised(before) & raised(after)
    assert "picked_clips_scored" in raised(loop.select(loop.table, protocol="folds"))
    for last in (first[-1] | {"end": "0.2"}, first[-1]):  # a span that is mended is no lost row
        loop.configure(write(loop.table, [*first[:-1], last]))
        assert len(read(loop.table)) == 36

    rows[0]["kind"] = "high"
    loop.select(write(origin, rows))
    again = loop.suggest(3)
    assert labels(again) == labels(first) | {str(pile / "0_.wav"): "high"}
    assert len(again) == 45
    assert {(r["path"], r["split"]) for r in again} >= {(r["path"], r["split"]) for r in first}
    assert len({(row["group"], row["split"]) for row in again}) == 15


def test_an_unfair_test_is_named(loop, pile):
    loop.select(pile, TINY)
    rows = answered(loop.suggest(20))
    first, second, *_ = (row for row in rows if row["picked"] == "random")
    first["label"] = "rare"
    second |= {"label": "", "picked": "skipped"}
    record = loop.select(write(loop.table, rows))
    assert raised(record) >= {"classes_only_held_out", "random_clips_skipped"}
    assert labels(loop.suggest(1)) == labels(rows)
    record = loop.select(write(loop.table, [row | {"split": "train"} for row in rows[1:]]))
    assert "picked_clips_scored" not in raised(record)
    next(row for row in rows if row["picked"] == "spread")["split"] = "test"
    record = loop.select(write(loop.table, rows))
    assert "picked_clips_scored" in raised(record)


def test_a_copy_by_another_name_is_another_dataset_and_a_stranger_is_refused(loop, pile, tmp_path):
    loop.select(pile, TINY, max_seconds=0.2)
    rows = answered(loop.suggest(9))
    other = loop.configure(write(tmp_path / "second.csv", rows))
    assert (other.name, other.max_seconds) == ("second", 0.2)
    stranger = write(tmp_path / "pile.csv", [row | {"path": f"{row['path']}x"} for row in rows])
    with pytest.raises(InputError, match="would share the name"):
        loop.configure(stranger)
    with pytest.raises(InputError, match="Name an encoder"):
        loop.configure(pile, name="new")
    assert not labels(read(loop.table))


def test_numbers_get_spread_picks_and_transcripts_a_refusal(loop, pile, tmp_path):
    rows = [{"path": f"pile/{n}_.wav", "label": f"{n}.5" * (n < 20)} for n in range(45)]
    loop.select(write(tmp_path / "pile.csv", rows), TINY)
    assert {row["picked"] for row in loop.suggest(5)[:5]} == {"spread", "random"}
    assert loop.configure(loop.table).task == "regress"
    loop.name = "speech"
    loop.select(
        write(tmp_path / "speech.csv", [{"path": r["path"], "transcript": "a"} for r in rows]), TINY
    )
    with pytest.raises(InputError, match="is speech to transcribe, and suggest is for"):
        loop.suggest(5)

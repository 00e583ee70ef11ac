import os

import numpy as np
import pytest
import zarr

from atlas import CutEncoder, InputError, open_store
from atlas.audio import spans
from atlas.export.listing import list_audio
from atlas.stores.progress import progress_toward
from tests.export.helpers import command, read_rows, write_table
from tests.sounds import RATE, noise, write_wav

SPANS = [("b", 3, 4), ("a", 2, 2.5), ("b", 0.5, 1.5), ("a", 0, 1), ("b", 1, 2), ("a", 4, "")]


@pytest.fixture
def table(tmp_path):
    for name in "ab":
        write_wav(tmp_path / f"{name}.wav", noise(name, 5) * np.linspace(0, 1, 5 * RATE))
    rows = [(f"{name}.wav", *times) for name, *times in SPANS]
    return write_table(tmp_path / "spans.csv", ["path", "start", "end"], rows)


def own_samples(table):
    for name, start, end in SPANS:
        samples = np.frombuffer(table.with_name(f"{name}.wav").read_bytes()[44:], np.int16)
        yield samples[round(start * RATE) : round((end or 5) * RATE)]


@pytest.mark.filterwarnings("ignore:The model was fitted")
def test_spans_keep_the_tables_order_and_share_a_decoding(classifier, table, monkeypatch):
    decoded, decode = [], spans.decode
    monkeypatch.setattr(spans, "decode", lambda *a, **k: decoded.append(a[0]) or decode(*a, **k))
    assert command("embed", classifier, table, "-o", table.with_name("out.zarr")) == 0
    assert [path.stem for path in decoded] == ["a", "b", "a", "b"]  # to check, and to embed
    model = CutEncoder(classifier, sample_rate=RATE)
    expected = model.transform([*own_samples(table)])
    np.testing.assert_allclose(
        open_store(table.with_name("out.zarr")).layer(0), expected, atol=1e-6
    )
    np.testing.assert_allclose(model.transform(table), expected, atol=1e-6)
    assert len(decoded) == 6
    rows = read_rows(table.with_name("out.predictions.csv"))
    assert list(rows[0])[:6] == ["clip_id", "path", "start", "end", "prediction", "probability"]
    times = [(float(row["start"]), row["end"] and float(row["end"])) for row in rows]
    assert times == [span[1:] for span in SPANS]
    assert [row["prediction"] for row in rows] == model.predict(table).tolist()


def test_an_annotated_folder_gives_its_whole_recordings(table):
    table.unlink()
    table.with_name("b.txt").write_text("1.0\t2.0\tcall\n3.0\t4.0\tcall\n")
    listing = list_audio(table.parent)
    assert [(e.clip_id, e.end) for e in listing.entries] == [("a.wav", None), ("b.wav", None)]
    assert not listing.warnings
    (named,) = list_audio(table.with_name("b.txt")).entries
    assert (named.path.name, named.end) == ("b.wav", None)


def test_a_stopped_run_goes_on_and_notices_a_changed_clip(classifier, tmp_path, encoded):
    for n in range(6):
        write_wav(tmp_path / f"audio/{n}.wav", noise(n, 15))
    arguments = "embed", classifier, tmp_path / "audio", "-o"
    assert encoded.run(*arguments, tmp_path / "parts/out.zarr", limit=4) == 4
    write_wav(tmp_path / "audio/0.wav", noise("other", 15) / 9)
    assert encoded.run(*arguments, tmp_path / "parts/out.zarr") == 3
    assert sorted(os.listdir(tmp_path / "parts")) == ["out.predictions.csv", "out.zarr"]
    assert encoded.run(*arguments, tmp_path / "whole/out.zarr") == 6
    parts, whole = (open_store(tmp_path / name / "out.zarr") for name in ("parts", "whole"))
    np.testing.assert_allclose(parts.layer(0), whole.layer(0), atol=1e-6)
    rows = read_rows(tmp_path / "parts/out.predictions.csv")
    assert list(rows[0])[:4] == ["clip_id", "path", "prediction", "probability"]


def test_frames_have_their_clips_and_their_times_in_the_file(
    classifier, table, encoded, monkeypatch
):
    monkeypatch.setattr("atlas.export.framing.CHUNK_BYTES", 10_000)
    out = table.with_name("out.zarr")
    assert encoded.run("embed", classifier, table, "-o", out) == len(SPANS)
    plain = open_store(out).layer(0)
    assert encoded.run("embed", classifier, table, "-o", out, "--frames") == len(SPANS)
    store = {name: array[:] for name, array in zarr.open_group(out, mode="r").arrays()}
    np.testing.assert_allclose(store["layer_00"], plain, atol=1e-6)
    for row, (_, start, end) in enumerate(SPANS):
        own = np.arange(*store["first_frame"][row : row + 2])
        np.testing.assert_array_equal(own, np.flatnonzero(store["frame_clip"] == row))
        np.testing.assert_allclose(store["frame_time"][own], np.arange(start, end or 5, 0.02))
        np.testing.assert_allclose(store["frames"][own].mean(axis=0), plain[row], atol=1e-5)
    assert command("embed", classifier, table, "-o", out) == 0
    assert not (out / "frames").exists()


def test_frames_of_a_recording_past_the_limit_resume(
    detector, tmp_path, encoded, monkeypatch, capsys
):
    path, out = write_wav(tmp_path / "a.wav", noise(0, 65)), tmp_path / "out.zarr"
    assert command("embed", detector, path, "-o", out) == 0
    assert "'audio-atlas detect' gives their times" in capsys.readouterr().err
    plain = open_store(out).layer(0)
    monkeypatch.setattr("atlas.audio.MAX_SECONDS", 40)
    monkeypatch.setattr("atlas.export.framing.HELD_SECONDS", 40)
    arguments = "embed", detector, path, "--frames", "-o"
    assert encoded.run(*arguments, tmp_path / "whole.zarr") == 6
    assert "empty cells for a.wav" in " ".join(capsys.readouterr().err.split())
    assert [encoded.run(*arguments, out, limit=limit) for limit in (2, 2, None)] == [2, 2, 2]
    store = open_store(out)
    assert store.attrs["sha256"] == open_store(tmp_path / "whole.zarr").attrs["sha256"]
    np.testing.assert_allclose(store.layer(0), plain, atol=1e-6)
    times = zarr.open_array(out / "frame_time")[:]
    np.testing.assert_allclose(times, np.arange(3250) * 0.02, atol=1e-9)


def test_one_command_at_a_time_writes_an_output(tmp_path):
    with progress_toward(tmp_path / "out") as work:
        work.begin({}, print)
        work.put([np.arange(3)], "key")
        with pytest.raises(InputError, match="Another command is writing"):
            progress_toward(tmp_path / "out").__enter__()
        assert work.get("key")[0].tolist() == [0, 1, 2]
    assert not os.listdir(tmp_path)

import errno
import shutil

import numpy as np
import pytest
import zarr

from atlas.errors import InputError
from atlas.stores import activations
from atlas.stores.activations import open_store, write_store

IDS = [f"hund/bjäff {n}.wav" for n in range(10)]
LAYERS = [np.random.default_rng(w).normal(size=(10, w)).astype(np.float32) for w in (3, 7)]
LAYERS.append(np.zeros((10, 2), np.float32))


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Ten clips in chunks of four."""
    monkeypatch.setattr(activations, "CHUNK_CLIPS", 4)
    path = tmp_path / "clean.zarr"
    write_store(path, IDS, lambda rows: (x[rows] for x in LAYERS), {"settings": {"seed": 3}})
    return path


def read_all(path):
    opened = open_store(path)
    return opened.clip_ids, [opened.layer(layer).tolist() for layer in opened.layers]


def test_a_store_of_several_chunks_gives_back_what_was_written(store):
    assert len(list((store / "layer_01/c").iterdir())) == 3
    assert read_all(store) == (IDS, [x.tolist() for x in LAYERS])


@pytest.mark.filterwarnings("error")
def test_plain_zarr_reads_a_store(store):
    group = zarr.open_group(store, mode="r")
    assert sorted(group) == ["clip_id", "layer_00", "layer_01", "layer_02"]
    assert group["clip_id"][:].tolist() == IDS
    np.testing.assert_array_equal(group["layer_01"][:], LAYERS[1], strict=True)
    assert (group.attrs["format_version"], group.attrs["settings"]) == (1, {"seed": 3})
    assert "torch" in group.attrs["versions"]


def test_to_plain_zarr_a_lost_chunk_is_nan(store):
    (store / "layer_02/c/1/0").unlink()
    values = zarr.open_group(store, mode="r")["layer_02"][:]
    assert np.flatnonzero(np.isnan(values[:, 0])).tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize("content", [None, b"", b"not what it was"], ids=["lost", "empty", "junk"])
@pytest.mark.parametrize(
    "name", ["layer_01/c/2/0", "layer_02/c/0/0", "clip_id/c/0", "layer_00/zarr.json", "zarr.json"]
)
def test_a_damaged_file_is_noticed(store, name, content):
    (store / name).unlink()
    if content is not None:
        (store / name).write_bytes(content)
    with pytest.raises(InputError, match=r"clean\.zarr is damaged"):
        read_all(store)


def test_a_valid_chunk_with_other_values_is_noticed(store):
    shutil.copy(store / "layer_00/c/0/0", store / "layer_00/c/1/0")
    with pytest.raises(InputError, match="layer_00 is not as it was written"):
        read_all(store)


def test_a_failed_write_leaves_the_old_store_and_nothing_else(store):
    def read(rows):
        yield LAYERS[0][rows] + 1
        if rows.start:
            raise OSError(errno.ENOSPC, "the disk is full")

    before = read_all(store)
    with pytest.raises(OSError, match=r"disk is full: .*clean\.zarr"):
        write_store(store, IDS, read, {})
    assert read_all(store) == before
    assert list(store.parent.iterdir()) == [store]


def test_a_new_store_keeps_nothing_of_the_old(store):
    write_store(store, IDS[:1], lambda rows: [LAYERS[1][:1]], {})
    assert read_all(store) == (IDS[:1], [LAYERS[1][:1].tolist()])
    assert not (store / "layer_01").exists()


def test_mistakes_are_explained(store, tmp_path):
    with pytest.raises(InputError, match=r"no layer 3\. It holds \[0, 1, 2\]"):
        open_store(store).layer(3)
    with pytest.raises(InputError, match="no such folder"):
        open_store(tmp_path / "other.zarr")
    zarr.create_group(tmp_path / "other.zarr")
    with pytest.raises(InputError, match="not written by audio-atlas"):
        open_store(tmp_path / "other.zarr")

"""Activation stores: a zarr group with `clip_id` and one (clips, width) array for each layer."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from atlas.errors import InputError
from atlas.files import Json, StrPath, check_format, fingerprint, publish, stamp

CHUNK_CLIPS = 8192


def layer_name(layer: int) -> str:
    return f"layer_{layer:02d}"


def write_store(
    path: StrPath,
    clip_ids: Sequence[str],
    read: Callable[[slice], Iterable[NDArray[np.float32]]],
    provenance: Json,
    first_layer: int = 0,
    finish: Callable[[zarr.Group], dict[str, str]] | None = None,
) -> None:
    """Write one chunk of one layer at a time.

    read: gives those rows of each layer in turn, from `first_layer` up. Rows are asked in order.
    finish: is called last. It may add arrays, and returns their hashes.
    """
    count = len(clip_ids)
    chunk = min(count, CHUNK_CLIPS)
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    with publish(path) as draft:
        group = zarr.create_group(draft)
        ids = group.create_array("clip_id", shape=(count,), chunks=(count,), dtype="str")
        ids[:] = np.array(clip_ids, dtype=object)
        arrays = {}
        for start in range(0, count, chunk):
            rows = slice(start, start + chunk)
            for layer, values in enumerate(read(rows), first_layer):
                name, width = layer_name(layer), values.shape[1]
                if name not in arrays:
                    # To any other reader, a lost chunk then shows as NaN and not as zeros.
                    arrays[name] = group.create_array(
                        name,
                        shape=(count, width),
                        chunks=(chunk, width),
                        dtype="float32",
                        fill_value=np.nan,
                    )
                arrays[name][rows] = values
                digests[name].update(_bytes(values))
        sha256 = {name: digest.hexdigest() for name, digest in digests.items()}
        sha256["clip_id"] = fingerprint(list(clip_ids))
        sha256 |= finish(group) if finish else {}
        layers = [*range(first_layer, first_layer + len(arrays))]
        group.attrs.update(stamp({**provenance, "layers": layers, "sha256": sha256}))


class Store:
    """A store whose arrays are checked against their hashes as they are read.

    clip_ids: one for each row. layers: the layer numbers. attrs: how the store was made.
    """

    def __init__(self, path: StrPath) -> None:
        self._path = Path(path)
        self.attrs: Json = {}
        if not self._path.is_dir() and self._corrupted():
            raise self._damaged("it is missing")
        if not self._path.is_dir():
            raise InputError(f"{path} is not a store: there is no such folder.")
        try:
            self._group = zarr.open_group(self._path, mode="r")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._damaged("it is not a zarr group") from error
        self.attrs = dict(self._group.attrs)
        check_format(self.attrs, path)
        if not self.attrs.keys() >= {"layers", "sha256"}:
            raise self._damaged("its zarr.json does not list its arrays")
        self.layers: list[int] = list(self.attrs["layers"])
        with self._reading("clip_id") as array:
            self.clip_ids: list[str] = np.asarray(array).tolist()
        self._check("clip_id", fingerprint(self.clip_ids))

    def layer(self, layer: int, rows: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
        """Return one layer's (clips, width) vectors, or only those rows, in their order."""
        if layer not in self.layers:
            raise InputError(f"{self._path} has no layer {layer}. It holds {self.layers}.")
        name, digest, count = layer_name(layer), hashlib.sha256(), len(self.clip_ids)
        wanted = np.arange(count)[slice(None) if rows is None else rows]
        with self._reading(name) as array:
            values, step = np.empty((len(wanted), array.shape[1]), np.float32), array.chunks[0]
            if array.shape[0] != count:
                raise ValueError("it has too many rows or too few")
            for start in range(0, count, step):  # zarr would decode many chunks at once
                chunk = array[start : start + step]
                digest.update(_bytes(chunk))
                own = np.flatnonzero((start <= wanted) & (wanted < start + step))
                values[own] = chunk[wanted[own] - start]
        self._check(name, digest.hexdigest())
        return values

    @contextmanager
    def _reading(self, name: str) -> Iterator[Any]:
        try:
            yield self._group[name]
        except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
            raise self._damaged(f"{name} cannot be read") from error

    def _check(self, name: str, digest: str) -> None:
        if digest != self.attrs["sha256"].get(name):
            raise self._damaged(f"{name} is not as it was written")

    def _corrupted(self) -> bool:
        """The stores of corrupted audio are one job's output, which only their folder renews."""
        return self._path.parent.name == "corrupted" and self._path.with_name("index.json").exists()

    def _damaged(self, cause: str) -> InputError:
        if self._corrupted():
            return InputError(
                f"{self._path} is damaged: {cause}. Delete all of {self._path.parent} and run "
                "again, to rebuild it from the cache."
            )
        how = "" if "export" in self.attrs else ", to rebuild it from the cache"
        return InputError(f"{self._path} is damaged: {cause}. Delete it and run again{how}.")


def open_store(path: StrPath) -> Store:
    """Open an activation store, such as DIR/activations/ENCODER/DATASET/clean.zarr."""
    return Store(path)


def _bytes(values: NDArray) -> memoryview:
    return np.ascontiguousarray(values, dtype="<f4").data

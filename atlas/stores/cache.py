"""The clip cache: pooled vectors in immutable parts, keyed by the hash of the audio file.

A part is named by the hash of its own bytes. So any number of jobs can share a folder, and a
damaged part is noticed and its clips are extracted again.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from atlas.files import Json, StrPath, fingerprint, publish, sha256_file, write_json
from atlas.stores.activations import layer_name

PART_CLIPS = 1024
PART_SECONDS = 120  # of work, which is the most that a killed job loses

Vectors = list[NDArray[np.float32]]


def without_device(identity: Json) -> Json:
    """Return the identity that version 0.1.0 gave the same work. That serves any device."""
    return {key: value for key, value in identity.items() if key != "device"}


def folder_of(root: StrPath, identity: Json) -> Path:
    return Path(root, fingerprint(identity)[:24])


class ClipCache:
    def __init__(
        self, root: Path, identity: Json, wanted: Iterable[str], spoiled: Collection[str] = ()
    ) -> None:
        """identity: all that decides a vector but the audio. wanted: the hashes to look for.

        spoiled: those for which the work of version 0.1.0 will not do.
        """
        self.folder = folder_of(root, identity)
        self.identity = identity
        self.places: dict[str, tuple[Path, int]] = {}
        missing = set(wanted)
        folders = dict.fromkeys([self.folder, folder_of(root, without_device(identity))])
        for part in (p for folder in folders for p in sorted(folder.glob("part-*.safetensors"))):
            barred = () if part.parent == self.folder else spoiled
            rows = enumerate(_keys(part))
            found = {key: (part, row) for row, key in rows if key in missing and key not in barred}
            if found and part.name == _part_name(sha256_file(part)):
                self.places.update(found)
                missing.difference_update(found)  # -= would copy the set for each part
        self.whole = not missing  # as it was found

    def __contains__(self, key: str) -> bool:
        return key in self.places

    def add(self, results: Iterable[tuple[str, Vectors]]) -> None:
        with self.adding() as put:
            for result in results:
                put(*result)

    @contextmanager
    def adding(self) -> Iterator[Callable[[str, Vectors], None]]:
        """Store results as they come. Those before an error or an interruption are kept."""
        write_json(self.folder / "identity.json", self.identity)
        pending: list[tuple[str, Vectors]] = []
        since = time.monotonic()

        def put(key: str, vectors: Vectors) -> None:
            nonlocal pending, since
            pending.append((key, vectors))
            if len(pending) >= PART_CLIPS or time.monotonic() - since > PART_SECONDS:
                full, pending, since = pending, [], time.monotonic()
                self._write(full)

        try:
            yield put
        finally:
            if pending:
                self._write(pending)

    def layers(self, keys: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        """Yield each layer's (len(keys), width) array in turn."""
        by_part: dict[Path, list[tuple[int, int]]] = defaultdict(list)
        for target, key in enumerate(keys):
            part, row = self.places[key]
            by_part[part].append((target, row))
        with safe_open(next(iter(by_part)), "numpy") as file:
            names = [layer_name(layer) for layer in range(len(file.keys()) - 1)]
            widths = [file.get_slice(name).get_shape()[1] for name in names]
        for name, width in zip(names, widths, strict=True):
            layer = np.empty((len(keys), width), np.float32)
            for part, pairs in by_part.items():
                targets, rows = np.array(pairs).T
                with safe_open(part, "numpy") as file:
                    layer[targets] = file.get_tensor(name)[rows]
            yield layer

    def _write(self, results: Sequence[tuple[str, Vectors]]) -> None:
        keys, clips = zip(*results, strict=True)
        tensors = {layer_name(n): np.stack(rows) for n, rows in enumerate(zip(*clips, strict=True))}
        tensors["sha256"] = np.array([list(bytes.fromhex(key)) for key in keys], np.uint8)
        content = save(tensors)
        part = self.folder / _part_name(hashlib.sha256(content).hexdigest())
        with publish(part) as draft:
            draft.write_bytes(content)
        self.places.update({key: (part, row) for row, key in enumerate(keys)})


def _part_name(sha256: str) -> str:
    return f"part-{sha256[:32]}.safetensors"


def _keys(part: Path) -> list[str]:
    try:
        with safe_open(part, "numpy") as file:
            return [row.tobytes().hex() for row in file.get_tensor("sha256")]
    except SafetensorError:
        return []

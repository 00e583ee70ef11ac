"""The vectors that a `LayerSelector` and its clones share, so that no fold extracts them again."""

import os
import shutil
import weakref
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from numpy.typing import NDArray

from atlas.audio import UnreadableClip
from atlas.files import Json
from atlas.inputs import Sources
from atlas.stores.cache import ClipCache


class SharedFolder:
    """A temporary folder, made when first needed, that goes with the last object that holds it."""

    def __init__(self, path: str = "", owner: int = 0) -> None:
        """A copy borrows the folder only in a worker of its `owner`, which outlives the work."""
        self._path = path if owner == os.getppid() else ""

    def path(self) -> str:
        if not os.path.isdir(self._path):
            self._path = mkdtemp(prefix="audio-atlas-")
            weakref.finalize(self, shutil.rmtree, self._path, ignore_errors=True)
        return self._path

    @property
    def existing(self) -> str | None:
        return self._path or None

    def __reduce__(self) -> tuple[Callable, tuple[str, int]]:
        return SharedFolder, (self._path, os.getpid())


def recall(cache: Path, identity: Json, sources: Sources, layer: int) -> NDArray[np.float32] | None:
    """Return a layer's vectors in reading order, if the cache has them all."""
    waiting = sources.keys()
    try:
        keys = [next(waiting)]
        if not ClipCache(cache, identity, keys).whole:  # new audio need not be decoded twice
            return None
        keys += waiting
    except (UnreadableClip, StopIteration):  # extraction has the words for it
        return None
    cached = ClipCache(cache, identity, keys)
    return next(islice(cached.layers(keys), layer, None)) if cached.whole else None

"""The vectors that a `LayerSelector` and its clones share, so that no fold extracts them again."""

import os
import shutil
import weakref
from collections.abc import Callable
from tempfile import mkdtemp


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

    def __reduce__(self) -> tuple[Callable, tuple[str, int]]:
        return SharedFolder, (self._path, os.getpid())

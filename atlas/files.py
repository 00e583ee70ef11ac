"""Writing results whole or not at all, and noticing that inputs have changed."""

import atexit
import errno
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from atlas.errors import InputError, RunError, tells_of_full_disk

FORMAT_VERSION = 1
LIBRARIES = ("audio-atlas", "av", "soxr", "numpy", "torch", "transformers", "scikit-learn", "zarr")

LFS_POINTER = b"version https://git-lfs"

StrPath = str | Path
Files = Sequence[StrPath]
Json = dict[str, Any]
_DRAFTS: set[Path] = set()  # of this process, and not published


def refuse_lfs_pointer(path: StrPath, head: bytes, expected: str) -> None:
    """head: the file's first bytes, at least as many as LFS_POINTER has."""
    if head.startswith(LFS_POINTER):
        raise InputError(
            f"{path} is a Git LFS pointer, not {expected}. Install git-lfs, then run "
            "'git lfs install && git lfs pull' in that repository."
        )


@contextmanager
def publish(path: StrPath) -> Iterator[Path]:
    """Yield a hidden place for a file or folder, and rename it to `path` once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    old = draft.with_suffix(".old")
    _DRAFTS.add(draft)
    try:
        yield draft
        if draft.is_dir() and path.exists():
            path.rename(old)  # deleted in place, it would be half there for a while
        draft.replace(path)
        _DRAFTS.remove(draft)
    except OSError as error:
        # A failed write names no file, or one that the user has never heard of.
        if error.errno and (not error.filename or tells_of_full_disk(str(error))):
            error.filename = str(path)
        raise
    except Exception as error:
        if tells_of_full_disk(str(error)) and not isinstance(error, InputError | RunError):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        raise
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        with suppress(OSError):  # it must not hide the cause
            _remove(draft)
        _remove(old)


@atexit.register
def remove_drafts() -> None:
    """For the end of the process: the threads of a library may write on after a failure."""
    for draft in list(_DRAFTS):
        with suppress(OSError):
            _remove(draft)


def remove_stale_drafts(path: Path) -> None:
    """Remove what a killed process left of `path`. No other may be writing it."""
    drafts = re.compile(rf"\.+{re.escape(path.name)}(\.[0-9a-f]{{32}}\.(draft|old))+")
    for name in filter(drafts.fullmatch, os.listdir(path.parent)):
        _remove(path.with_name(name))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def stamp(content: Mapping[str, Any]) -> Json:
    """Add the format version and the library versions that every stored result carries."""
    versions = {name: version(name) for name in LIBRARIES}
    return {"format_version": FORMAT_VERSION, **content, "versions": versions}


def check_format(content: Mapping[str, Any], path: StrPath) -> None:
    found = content.get("format_version") if isinstance(content, Mapping) else None
    if found is None:
        raise InputError(f"{path} was not written by audio-atlas: it has no format version.")
    if found != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, and this audio-atlas reads {FORMAT_VERSION}. "
            "Upgrade audio-atlas."
        )


def write_json(path: StrPath, content: Mapping[str, Any]) -> None:
    text = json.dumps(stamp(content), indent=1, ensure_ascii=False, allow_nan=False)
    with publish(path) as draft:
        # A file name that is not UTF-8 holds surrogates, which this turns into JSON's escapes.
        draft.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def read_json(path: StrPath) -> Json:
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and run again.") from error
    check_format(content, path)
    return content


def sha256_file(path: StrPath) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(value: Any) -> str:
    """Return a stable hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def local_path(path: StrPath) -> str:
    """Expand ~, and read a backslash as Windows' separator unless a real name holds it."""
    typed = os.path.expanduser(path)  # keeps "~take2", which is no user's home
    above, mark, below = typed.rpartition("\\")
    if not mark or os.path.lexists(above + mark + below.partition("/")[0]):
        return typed
    return os.path.expanduser(typed.replace("\\", "/"))


def absolute(path: StrPath) -> str:
    """Return a path as the user means it: from the working directory, with ~ as home."""
    full = Path(local_path(path)).absolute()
    # Only the folders are resolved, so that a link keeps its own name.
    return str(full.resolve() if full.name == ".." else full.parent.resolve() / full.name)


def file_states(paths: Iterable[Path]) -> str:
    """Return a hash that changes when any of the files does, without reading them."""

    def state(path: Path) -> tuple[str, int, int, int] | None:
        try:
            stat = path.stat()
        except OSError:
            return None
        return path.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    return fingerprint([state(path) for path in paths])

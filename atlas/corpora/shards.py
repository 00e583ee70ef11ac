"""One Parquet file with audio inside, as Hugging Face's `datasets` writes it."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from atlas.errors import InputError, examples
from atlas.files import LFS_POINTER, file_states, fingerprint, publish, refuse_lfs_pointer

ROWS_AT_ONCE = 8


@dataclass(frozen=True)
class Shard:
    """What its footer says. The clip in row 7 has the path FILE/7 until it is unpacked."""

    file: Path
    column: str  # of the audio
    rows: int
    size: int  # of the audio, in bytes

    def unpack(self, cache: Path) -> Path:
        """Return a folder with a file for each row, which is named by its number alone."""
        name = f"{self.file.stem[:40]}-{fingerprint([self.file, self.column])[:12]}"
        folder = cache / "audio" / f"{name}-{file_states([self.file])[:12]}"
        if folder.is_dir() and set(os.listdir(folder)) >= set(map(str, range(1, self.rows + 1))):
            return folder
        with publish(folder) as draft:
            draft.mkdir()
            for row, content in enumerate(self._contents(), start=1):
                (draft / str(row)).write_bytes(content)
        for earlier in folder.parent.iterdir():  # of this file before it changed
            if earlier.name.startswith(name) and earlier != folder:
                shutil.rmtree(earlier, ignore_errors=True)
        return folder

    def first(self) -> list[bytes]:
        return list(islice(self._contents(), ROWS_AT_ONCE))

    def _contents(self) -> Iterator[bytes]:
        with opened(self.file) as parquet:
            for group in range(parquet.num_row_groups):
                for batch in parquet.iter_batches(ROWS_AT_ONCE, [group], [self.column], False):
                    yield from map(_content, batch.column(0))


def _content(cell: Any) -> bytes:
    """A row without audio gives an empty file, which is skipped as any other is."""
    import pyarrow as pa
    from scipy.io import wavfile

    if not (cell.is_valid and pa.types.is_struct(cell.type)):
        return cell.as_py() or b""
    if "bytes" in cell.type.names:
        return cell["bytes"].as_py() or b""
    if not (cell["array"].is_valid and (rate := cell["sampling_rate"].as_py())):
        return b""
    samples = cell["array"].values.to_numpy(zero_copy_only=False).astype(np.float32)
    wavfile.write(wav := io.BytesIO(), int(rate), samples)
    return wav.getvalue()


@contextmanager
def opened(file: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with file.open("rb") as binary:
        refuse_lfs_pointer(file, binary.read(len(LFS_POINTER)), "a Parquet file")
        try:
            yield pq.ParquetFile(binary, buffer_size=2**20, pre_buffer=False)
        except InputError:
            raise
        except Exception as error:  # pyarrow raises many kinds for a damaged file
            raise InputError(f"{file} is not a whole Parquet file: {error!s:.200}") from error


def read_shard(file: Path, wanted: str | None) -> Shard | None:
    """Return None for a table without audio. wanted: the heading that the user gave to 'path'."""
    with opened(file) as parquet:
        kinds, stated = features(parquet), parquet.metadata
        names = [f.name for f in parquet.schema_arrow if _is_audio(f, kinds.get(f.name))]
        names = [name for name in names if not wanted or name.casefold() == wanted.casefold()]
        if len(names) > 1:
            raise InputError(
                f"{file} has audio in the columns {examples(map(repr, names))}. Choose one with "
                f"--column path={names[0]}."
            )
        if not names:
            return None
        return Shard(file, names[0], stated.num_rows, stored_bytes(stated, names))


def stored_bytes(stated: Any, columns: list[str]) -> int:
    """stated: a file's footer."""
    starts = tuple(f"{name}." for name in columns)
    return sum(
        stated.row_group(group).column(number).total_uncompressed_size
        for number in range(stated.num_columns)
        if f"{stated.schema.column(number).path}.".startswith(starts)
        for group in range(stated.num_row_groups)
    )


def features(parquet: Any) -> dict[str, Any]:
    """Return what `datasets` says of each column, such as the names of its classes."""
    with suppress(LookupError, TypeError, ValueError):
        return dict(json.loads(parquet.schema_arrow.metadata[b"huggingface"])["info"]["features"])
    return {}


def _is_audio(field: Any, feature: Any) -> bool:
    import pyarrow as pa

    if pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type):
        return field.name.lower() in ("audio", "audio_bytes", "wav")
    if not pa.types.is_struct(field.type):
        return False
    if {"array", "sampling_rate"} <= set(field.type.names):
        return pa.types.is_floating(getattr(field.type["array"].type, "value_type", pa.null()))
    kind = feature.get("_type") if isinstance(feature, dict) else None
    is_other = kind != "Audio" if kind else field.name.lower() in ("image", "video")
    return "bytes" in field.type.names and not is_other


def files_outside(parquet: Any, column: str) -> dict[int, str]:
    """Return the path in each row that has no bytes. The footer tells, unless they are mixed."""
    stated, found, before = parquet.metadata, {}, 0
    leaves = [stated.schema.column(number).path for number in range(stated.num_columns)]
    if not {f"{column}.bytes", f"{column}.path"} <= set(leaves):
        return {}
    for number in range(stated.num_row_groups):
        group = stated.row_group(number)
        counts = group.column(leaves.index(f"{column}.bytes")).statistics
        if empty := counts and counts.null_count:
            read = f"{column}.path" if empty == group.num_rows else column
            batches = parquet.iter_batches(ROWS_AT_ONCE, [number], [read], False)
            cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
            for row, cell in enumerate(cells, start=before + 1):
                if cell and cell["path"] and cell.get("bytes") is None:
                    found[row] = cell["path"]
        before += group.num_rows
    return found

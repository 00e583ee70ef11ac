"""What the Python API takes as audio: a corpus, a list of files, or a list of arrays."""

import os
from collections.abc import Callable, Iterable, Mapping, Set
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import wavfile

from atlas.audio import Wave, load_audio, resample
from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing
from atlas.encoders.extraction import Source
from atlas.errors import InputError
from atlas.files import absolute
from atlas.limits import MAX_SECONDS, MIN_SECONDS

FILE_SECONDS = 30.0  # a guess at the length of a file that is not yet decoded


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def as_list(values: Iterable[Any], name: str, count: int | None = None) -> list[Any]:
    # A set has no order, and iterating over a dict or a pandas DataFrame would give its keys.
    keyed = isinstance(values, Set | Mapping) or hasattr(values, "columns")
    if keyed or is_path(values) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list with one entry for each clip.")
    items = list(values)
    if not items or count not in (None, len(items)):
        raise InputError(
            f"{name} has {len(items)} entries" + (f" for {count} clips." if count else ".")
        )
    return items


def as_text(value: Any) -> str:
    """Return a label or a group as a table would hold it. None, NaN and NA are empty."""
    if np.ndim(value):
        raise InputError(f"A label or a group is one value, not {value!r:.60}.")
    # NaN differs from itself, and pandas' NA gives neither True nor False.
    if value is None or str(value == value) != "True":
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def list_clips(
    clips: list[Any],
    labels: list[Any] | None,
    groups: list[Any] | None,
    splits: list[Any] | None,
    sample_rate: int | None,
    scratch: Path,
) -> Listing:
    """Arrays become float WAV files in `scratch`, and then take the path that files take."""
    entries = []
    for row, clip in enumerate(clips):
        if is_path(clip):
            name, path = os.fspath(clip), Path(absolute(clip))
        else:
            name, path = f"X[{row}]", scratch / f"X[{row}].wav"
            wavfile.write(path, *_samples(clip, name, sample_rate))
        label, group, split = (as_text(c[row]) if c else "" for c in (labels, groups, splits))
        if split and split.lower() not in SPLIT_WORDS:
            raise InputError(f"splits[{row}] is '{split}'. Use train, validation or test.")
        split = SPLIT_WORDS.get(split.lower(), "")
        entries.append(Entry(name, path, label=label, group=group, split=split))
    return Listing("X", "list", entries)


def as_source(clip: Any, row: int, sample_rate: int | None, max_seconds: float | None) -> Source:
    load: Callable[[int], Wave]
    if is_path(clip):
        load = partial(load_audio, Path(absolute(clip)), max_seconds=max_seconds)
        return Source(os.fspath(clip), max_seconds or FILE_SECONDS, load)
    name = f"X[{row}]"
    rate, samples = _samples(clip, name, sample_rate)
    seconds = min(len(samples) / rate, max_seconds or np.inf)
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(
            f"{name} is {seconds:g} s long. The limits are {MIN_SECONDS:g} and {MAX_SECONDS} s."
        )
    if not np.isfinite(samples).all():
        raise InputError(f"{name} holds NaN or infinite samples.")
    return Source(name, seconds, partial(resample, [(rate, samples)], max_seconds=max_seconds))


def _samples(clip: Any, name: str, rate: int | None) -> tuple[int, Wave]:
    samples = np.asarray(clip)
    if samples.ndim != 1:
        raise InputError(
            f"{name} has the shape {samples.shape}. X is a list of clips, and each is a path or "
            "a one-dimensional array. Average the channels of a clip that has several."
        )
    if not isinstance(rate, int | np.integer) or rate < 1:
        raise InputError("Arrays need their rate in whole hertz, as in sample_rate=16000.")
    if samples.dtype == np.int16:
        samples = samples / 32768
    if samples.dtype.kind != "f":
        raise InputError(f"{name} is {samples.dtype}. Give int16, or floats with full scale at 1.")
    return int(rate), np.ascontiguousarray(samples, np.float32)

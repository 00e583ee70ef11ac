"""What the Python API takes as audio: a corpus, a table in memory, or a list of clips."""

import os
import shutil
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd

from atlas.audio import Array, Audio, AudioFacts, UnreadableClip, Wave, hear, inspect_audio
from atlas.config import DatasetConfig
from atlas.corpora.cells import as_heading, cell_text
from atlas.corpora.discover import list_dataset
from atlas.corpora.folders import AUDIO_SUFFIXES
from atlas.corpora.formats.frames import frame_table, with_index
from atlas.corpora.formats.table import NoHeader, Table
from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing, Roles, is_span
from atlas.corpora.reading import beginning, openers, reading_order
from atlas.corpora.roles import AUDIO_ROLES, check_roles
from atlas.corpora.streams import streamers
from atlas.corpora.tables import list_rows, list_spans, sought
from atlas.encoders.extraction import Source
from atlas.errors import InputError
from atlas.events import span_name
from atlas.export.listing import list_audio
from atlas.files import absolute
from atlas.in_memory import as_file, as_frame, column_items, is_array, is_path, is_table, samples_of
from atlas.limits import MAX_SECONDS, MIN_SECONDS

FILE_SECONDS = 30.0  # a guess at the length of a file that is not yet decoded
ARGUMENTS = {"label": "y", "group": "groups", "split": "splits"}  # of `fit`, by role


def as_list(values: Iterable[Any], name: str, count: int | None = None) -> list[Any]:
    # A set has no order, and iterating over a dict or a pandas DataFrame would give its keys.
    keyed = isinstance(values, Set | Mapping) or hasattr(values, "columns")
    if keyed or is_path(values) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list with one entry for each clip.")
    items = list(column_items(values))
    if not items or count not in (None, len(items)):
        raise InputError(
            f"{name} has {len(items)} entries" + (f" for {count} clips." if count else ".")
        )
    return items


def as_text(value: Any) -> str:
    """Return a label or a group as a table would hold it. None, NaN and NA are empty."""
    if np.ndim(value):
        raise InputError(f"A label or a group is one value, not {value!r:.60}.")
    if hasattr(value, "__array__"):  # such as an element of a tensor
        value = np.asarray(value)[()]
    # NaN differs from itself, and pandas' NA gives neither True nor False.
    if value is None or str(value == value) != "True":
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value).strip()


def as_class(label: str, classes: Collection[str]) -> str:
    """Return the class that a label names. True, 1 and 1.0 name one, unless several classes fit."""
    if label in classes or (number := _number(label)) is None:
        return label
    same = [name for name in classes if _number(name) == number]
    return same[0] if len(same) == 1 else label


def _number(text: str) -> float | None:
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None
    return number if number.is_integer() else float(np.float32(number))  # as float32 holds 0.1


def list_clips(
    clips: list[Any],
    labels: list[Any] | None,
    groups: list[Any] | None,
    splits: list[Any] | None,
    sample_rate: int | None,
    scratch: Path,
) -> Listing:
    """Clips in memory become files in `scratch`, and then take the path that files take."""
    entries = []
    for row, clip in enumerate(clips):
        entry = _entry(clip, row, sample_rate, scratch)
        label, group, split = (as_text(c[row]) if c else "" for c in (labels, groups, splits))
        if split and split.lower() not in SPLIT_WORDS:
            raise InputError(f"splits[{row}] is '{split}'. Use train, validation or test.")
        split = SPLIT_WORDS.get(split.lower(), "")
        entries.append(replace(entry, label=label, group=group, split=split))
    return Listing("X", "list", entries, labels_from="program")


def list_frame(
    X: Any, given: Sequence[Any], dataset: DatasetConfig, sample_rate: int | None, scratch: Path
) -> tuple[Listing, list[Any]]:
    """List a data frame or a dataset as the same table in a file would be. Return its labels too.

    given: y, groups and splits. Each that is not None stands in for the column of its role.
    """
    labels = []

    def read(roles: Roles) -> Listing:
        frame, roles = as_frame(X, roles, sample_rate, scratch)
        for (role, argument), values in zip(ARGUMENTS.items(), given, strict=True):
            if values is not None:
                if role in roles:
                    raise InputError(f"Pass {argument} or name a column for {role}, but not both.")
                frame = frame.drop(columns=_headed(frame, role))
                frame[role] = pd.Series(as_list(values, argument, len(frame)), frame.index, object)
        for name in _headed(frame, roles.get("label", "label"))[:1]:
            labels.extend(frame[name])
        return _renamed(list_rows(_table(frame, roles), roles, Path.cwd()), scratch)

    return list_dataset(dataset, read, "label"), labels


def true_labels(X: Any, y: Any, heading: str, classes: Collection[Any]) -> Any:
    """Return y, or else the column of a table in memory. A dataset's numbers become `classes`."""
    if y is None and is_table(X):
        X = with_index(X) if isinstance(X, pd.DataFrame) else X
        if not (names := _headed(X, heading)):
            raise InputError(f"X has no '{heading}' column. Pass y.")
        y = X[names[0]]
    return column_items(y, classes)


def _headed(table: Any, heading: str) -> list[Any]:
    names = table.columns if isinstance(table, pd.DataFrame) else table.column_names or ()
    return [name for name in names if as_heading(cell_text(name)) == as_heading(heading)]


def _table(frame: pd.DataFrame, roles: Roles) -> Table:
    try:
        return frame_table(frame, "X", sought(roles), range(len(frame)))
    except NoHeader as error:
        raise InputError(f"{error} Name its audio, as in columns={{'path': 'file'}}.") from None


def _renamed(listing: Listing, scratch: Path) -> Listing:
    """Call a clip that was held in memory by its row, and not by the file that we made of it."""
    entries = [
        replace(e, clip_id=span_name(e.path.stem, e.start, e.end))
        if e.path.parent == scratch
        else e
        for e in listing.entries
    ]
    return replace(listing, entries=entries)


def _entry(clip: Any, row: int, sample_rate: int | None, scratch: Path) -> Entry:
    file = as_file(clip, f"X[{row}]", sample_rate, scratch)
    name = os.fspath(clip) if is_path(clip) else file.stem if file.parent == scratch else str(file)
    return Entry(name, Path(absolute(file)))


class Sources:
    """Clips for an encoder, in the order that decodes each recording once. See `in_rows`.

    X: a folder, a table, an audio file, a data frame, a dataset or a list of clips.
    columns: the headings of roles, where X is a table of any kind.
    """

    def __init__(
        self,
        X: Any,
        sample_rate: int | None,
        max_seconds: float | None,
        columns: Roles | None = None,
    ) -> None:
        self.sample_rate, self.max_seconds, self.warnings = sample_rate, max_seconds, list[str]()
        check_roles(columns or {})
        roles = {role: name for role, name in (columns or {}).items() if role in AUDIO_ROLES}
        self.clips = self._listed(X, roles)  # an `Entry` or an array, for each row
        whole = Entry("", Path())
        self._placed = [clip if isinstance(clip, Entry) else whole for clip in self.clips]
        self._order = reading_order(self._placed)
        self._heard: dict[int, tuple[str, AudioFacts]] = {}  # by row, since threads load them

    def __iter__(self) -> Iterator[Source]:
        for row, name, opener in self._opened(partial(openers, max_seconds=self.max_seconds)):
            if not isinstance(clip := self.clips[row], Entry):
                seconds = _checked_seconds(self._array(row), self.max_seconds)
            elif clip.end is None:
                seconds = self.max_seconds or FILE_SECONDS
            else:
                seconds = min(max(clip.end - clip.start, 0), self.max_seconds or MAX_SECONDS)
            yield Source(name, seconds, partial(self._load, row, name, opener))

    def keys(self) -> Iterator[str]:
        """Yield each clip's key in a cache. It is decoded, so `heard` has it too."""
        for row, name, opener in self._opened(partial(openers, max_seconds=self.max_seconds)):
            if isinstance(audio := opener(), Array):  # as `list_clips` writes it
                audio = as_file(audio.samples, "array", audio.rate, self._scratch)
            self._heard[row] = name, (facts := inspect_audio(audio, self.max_seconds))
            yield facts.sha256

    def uncut(self) -> Iterator[tuple[str, Audio, float]]:
        """Yield each clip's name, its audio, which may have any length, and its start."""
        for row, name, opener in self._opened(streamers):
            yield name, opener(), self._placed[row].start

    def beginnings(self) -> Iterator[Callable[[int, float], Wave]]:
        """Yield, for each clip, a function from a sample rate and seconds to its first samples."""

        def read(row: int, rate: int, seconds: float) -> Wave:
            if isinstance(clip := self.clips[row], Entry):
                return beginning(clip, rate, seconds)
            return hear(self._array(row), rate, seconds)[0]

        return (partial(read, row) for row in self._order)

    def in_rows(self, answers: Any) -> Any:
        """Put a list or an array of answers, one for each clip as it was read, in X's order."""
        places = np.argsort(self._order)
        return answers[places] if isinstance(answers, np.ndarray) else [answers[n] for n in places]

    @property
    def spans(self) -> int:
        return sum(map(is_span, self._placed))

    @property
    def heard(self) -> dict[str, AudioFacts]:
        """Return what decoding found in the clips that have been loaded, by their names."""
        return dict(self._heard[row] for row in sorted(self._heard))

    @cached_property
    def _scratch(self) -> Path:
        weakref.finalize(self, shutil.rmtree, folder := mkdtemp(), ignore_errors=True)
        return Path(folder)

    def _listed(self, X: Any, roles: Roles) -> list[Any]:
        if is_path(X):
            is_file = os.path.isfile(X) and Path(X).suffix.lower() not in AUDIO_SUFFIXES
            listing = list_audio(X, roles=roles if is_file else None)
            self.warnings += listing.warnings
            listing = listing.unpacked(self._scratch) if listing.packed else listing
            names = (span_name(listing.origin(e.path), e.start, e.end) for e in listing.entries)
            return [replace(e, clip_id=n) for e, n in zip(listing.entries, names, strict=True)]
        if is_table(X):
            frame, roles = as_frame(X, roles, self.sample_rate, self._scratch)
            listing = list_spans(_table(frame, roles), roles, Path.cwd(), every=True)
            self.warnings += listing.warnings
            return _renamed(listing, self._scratch).entries
        return [
            clip if is_array(clip) else _entry(clip, row, None, self._scratch)
            for row, clip in enumerate(as_list(X, "X"))
        ]

    def _opened(self, opening: Callable) -> Iterator[tuple[int, str, Callable[[], Audio]]]:
        placed = [self._placed[row] for row in self._order]
        for row, opener in zip(self._order, opening(placed), strict=True):
            if isinstance(clip := self.clips[row], Entry):
                yield row, clip.clip_id, opener
            else:
                yield row, f"X[{row}]", partial(self._array, row)

    def _array(self, row: int) -> Array:
        name = f"X[{row}]"
        return Array(name, *samples_of(self.clips[row], name, self.sample_rate))

    def _load(self, row: int, name: str, opener: Callable[[], Audio], rate: int) -> Wave:
        try:
            wave, facts = hear(opener(), rate, self.max_seconds)
        except UnreadableClip as error:
            if self._placed[row].path.parent != self._scratch:
                raise
            raise UnreadableClip(name, error.reason) from None
        self._heard[row] = name, facts
        return wave


def _checked_seconds(clip: Array, max_seconds: float | None) -> float:
    seconds = min(len(clip.samples) / clip.rate, max_seconds or np.inf)
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(
            f"{clip} is {seconds:g} s long. The limits are {MIN_SECONDS:g} and {MAX_SECONDS} s."
        )
    if not np.isfinite(clip.samples).all():
        raise InputError(f"{clip} holds NaN or infinite samples.")
    return seconds

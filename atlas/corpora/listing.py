"""What a corpus claims to hold, before any audio is opened."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from atlas.corpora.shards import Shard
from atlas.errors import InputError
from atlas.files import StrPath, file_states, fingerprint
from atlas.limits import MAX_CLIPS

if TYPE_CHECKING:
    from atlas.record import Sample

NOT_UTF8 = re.compile("[\udc80-\udcff]")  # how Python holds the other bytes of a file's name
SPLITS = ("train", "validation", "test")
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}

# A table that `suggest` wrote says in this column how it came to each clip.
PICKED = "picked"
SPREAD, UNSURE, RANDOM, SKIPPED = "spread", "unsure", "random", "skipped"

Roles = Mapping[str, str]  # the headings that the user gave to roles, such as 'label'


@dataclass(frozen=True, slots=True)
class Entry:
    """One clip. An empty string means that the corpus does not say."""

    clip_id: str
    path: Path
    label: str = ""
    transcript: str = ""
    group: str = ""
    split: str = ""
    fold: str = ""
    target: str = ""  # what the encoder's objective would call the clip, for alignment
    start: float = 0.0  # seconds into the file
    end: float | None = None  # None is the file's end
    events: str = ""  # as JSON, where the task is to detect them


@dataclass(frozen=True)
class Listing:
    source: str
    layout: str
    entries: list[Entry]
    metric: str = "accuracy"
    max_seconds: float | None = None
    official_split: bool = False  # the splits come from a published corpus, not from the user
    task: str = "classify"  # what the source suggests, until a task adopts the listing
    warnings: list[str] = field(default_factory=list)
    # Beside annotated recordings, those that have no event: each whole, with the label NO_CLASS
    # if its annotation file is empty, and with none if it has no such file.
    eventless: list[Entry] = field(default_factory=list)
    # A clip that has several labels has an entry for each, with one clip_id, until a task adopts
    # the listing. This says where the source first does so.
    relabelled: str = ""
    packed: list[Shard] = field(default_factory=list)  # files that hold the audio of many clips
    origins: dict[Path, Path] = field(default_factory=dict)  # those files, by where they unpacked
    sample: "Sample | None" = field(default=None, repr=False)  # `signature` adds it
    picked: dict[str, str] = field(default_factory=dict, repr=False)  # that column, by clip_id
    # What wrote the labels. The layout implies it, so it stays out of the signature.
    labels_from: Literal["table", "folders", "program", "annotations"] = field(
        default="table", repr=False
    )

    def signature(self) -> str:
        """Return a hash that changes with the list or with any file in it."""
        paths = dict.fromkeys(entry.path for entry in (*self.entries, *self.eventless))
        states = file_states([*paths, *(one.file for one in self.packed)])
        return fingerprint([repr(self), states, *([self.sample.as_dict()] if self.sample else [])])

    def unpacked(
        self, cache: StrPath, progress: Callable[[float, float], None] | None = None
    ) -> "Listing":
        """Return the listing with a file for each clip. Call it before any clip is opened."""
        if not self.packed:
            return self
        folders: dict[Path, Path] = {}
        for shard in self.packed:
            folders[shard.file] = shard.unpack(Path(cache).absolute())
            if progress:
                progress(len(folders), len(self.packed))

        def moved(entries: list[Entry]) -> list[Entry]:
            return [
                replace(e, path=folders.get(e.path.parent, e.path.parent) / e.path.name)
                for e in entries
            ]

        entries, eventless = moved(self.entries), moved(self.eventless)
        origins = {folder: file for file, folder in folders.items()}
        return replace(self, entries=entries, eventless=eventless, packed=[], origins=origins)

    def origin(self, path: Path) -> Path:
        """Return a clip's path as it was listed, which says more than its place in a cache."""
        return self.origins[path.parent] / path.name if path.parent in self.origins else path


class Placed(Protocol):
    """An `Entry` or a `Clip`."""

    @property
    def path(self) -> StrPath: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float | None: ...


def is_span(clip: Placed) -> bool:
    return bool(clip.start) or clip.end is not None


def as_split(word: str, place: str = "") -> str:
    """place: what an error begins with."""
    if word and word.lower() not in SPLIT_WORDS:
        raise InputError(f"{place}'{word}' is not a split. Use train, validation or test.")
    return SPLIT_WORDS.get(word.lower(), "")


def check_name(path: Path) -> None:
    if NOT_UTF8.search(str(path)):
        raise InputError(f"The name {str(path)!a} is not UTF-8. Rename it.")


def check_count(source: StrPath, count: int) -> None:
    if count > MAX_CLIPS:
        raise InputError(
            f"{source} has more clips than the limit of {MAX_CLIPS:,}. List a sample in a table."
        )

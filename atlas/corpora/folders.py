"""Flat folders, class folders, and either of those inside train/validation/test folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing, check_count
from atlas.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".mp4", ".aac"}
    | {".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".wma", ".wv", ".amr", ".webm", ".mka"}
    | {".3gp", ".3gpp", ".3ga", ".m4b", ".mp2", ".ac3", ".ape", ".spx", ".bwf", ".rf64"}
)
LITTER_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN"})
FOLD_FOLDER = re.compile(r"fold[ _-]?\d+", re.IGNORECASE)


def audio_files(folder: Path) -> Iterator[Path]:
    """Yield the audio below a folder in sorted order. Links are followed, but not in a circle."""
    found: list[tuple[Path, str]] = []  # so that too many are refused before each gets a Path

    def walk(place: Path, above: frozenset[Path]) -> None:
        if (real := place.resolve()) in above:
            return
        kinds, count = {}, len(found)
        with os.scandir(place) as items:
            for item in items:
                if item.name.startswith(".") or item.name in LITTER_FOLDERS:
                    continue
                if item.is_dir():
                    kinds[item.name] = "folder"
                elif os.path.splitext(item.name)[1].lower() in AUDIO_SUFFIXES:
                    kinds[item.name] = "clip"
                    check_count(folder, count := count + 1)
        for name in sorted(kinds):
            if kinds[name] == "folder":
                walk(place / name, above | {real})
            else:
                found.append((place, name))
        check_count(folder, len(found))

    walk(folder, frozenset())
    return (place / name for place, name in found)


def list_folder(root: Path, files: list[Path], classes: bool = True) -> Listing:
    """Label each file by its top folder. A file outside every class folder has no label."""
    if not files:
        raise InputError(
            f"No audio found in {root}. Looked for {' '.join(sorted(AUDIO_SUFFIXES))}."
        )
    depth = len(root.parts)
    places = [file.parts[depth:] for file in files]
    by_split = all(len(parts) > 1 and parts[0].lower() in SPLIT_WORDS for parts in places)
    entries = []
    for file, parts in zip(files, places, strict=True):
        folders = parts[1:-1] if by_split else parts[:-1]
        split = SPLIT_WORDS[parts[0].lower()] if by_split else ""
        label = folders[0] if folders and classes else ""
        entries.append(Entry("/".join(parts), file, label=label, split=split))
    labels = {entry.label for entry in entries} - {""}
    if labels and all(map(FOLD_FOLDER.fullmatch, labels)):
        raise InputError(
            f"The folders in {root} are folds, not classes. For UrbanSound8K, name the folder that "
            "holds audio/ and metadata/. Otherwise list the clips in a table with 'path', 'label' "
            "and 'fold'."
        )
    if len(labels) == 1:
        raise InputError(
            f"{root} has only one class folder, '{labels.pop()}', and a choice by labels needs "
            "two classes. If the classes are inside it, or there are none, name that folder itself."
        )
    if len(mixed := {label for label in labels if label.lower() in SPLIT_WORDS}) > 1:
        raise InputError(
            f"{root} has the split folders {', '.join(sorted(mixed))} beside other audio, so it "
            "is unclear which folders are classes. Move the other audio, or list it in a table."
        )
    return Listing(str(root), "class folders" if labels else "flat folder", entries)

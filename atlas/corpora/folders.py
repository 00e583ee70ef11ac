"""Flat folders, class folders, and either of those inside train/validation/test folders."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from atlas.checks.listing import by_suffix
from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing, check_count
from atlas.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".mp4", ".aac"}
    | {".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".wma", ".wv", ".amr", ".webm", ".mka"}
    | {".3gp", ".3gpp", ".3ga", ".m4b", ".mp2", ".ac3", ".ape", ".spx", ".bwf", ".rf64"}
    | {".gsm", ".snd", ".voc", ".tta", ".mpc", ".eac3", ".awb", ".weba", ".m4r", ".mpga", ".adts"}
)
LITTER_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN"})
MADE = "detections.json"  # which `detect` may write among the audio
DETECTED = ".detected.json"  # among a model's own annotations, which are no ground truth
# What marks those, a results folder, a store, an export and a cache. They may lie among the audio.
OUR_FILES = frozenset({DETECTED, ".snakemake", "zarr.json", "export.json", "identity.json"})
FOLD_FOLDER = re.compile(r"fold[ _-]?\d+", re.IGNORECASE)


def audio_files(folder: Path, others: list[str] | None = None) -> Iterator[Path]:
    """Yield the audio below a folder in sorted order. Links are followed, but not in a circle.

    others: gets the user's other files, relative to the folder.
    """
    found: list[tuple[Path, str]] = []  # so that too many are refused before each gets a Path

    def walk(place: Path, above: frozenset[Path], prefix: str) -> list[str]:
        if (real := place.resolve()) in above:
            return []
        kinds, before, count, ours = {}, len(found), len(found), False
        with os.scandir(place) as items:
            for item in items:
                ours |= item.name in OUR_FILES
                if item.name.startswith(".") or item.name in LITTER_FOLDERS or item.name == MADE:
                    continue
                if item.is_dir():
                    kinds[item.name] = "folder"
                elif os.path.splitext(item.name)[1].lower() in AUDIO_SUFFIXES:
                    kinds[item.name] = "clip"
                    check_count(folder, count := count + 1)
                else:
                    kinds[item.name] = "other"
        passed = []
        for name in sorted(kinds):
            if kinds[name] == "folder":
                count = len(found)
                below = walk(place / name, above | {real}, f"{prefix}{name}/")
                passed += [] if ours and len(found) == count else below
            elif kinds[name] == "clip":
                found.append((place, name))
            else:
                passed.append(prefix + name)
        check_count(folder, len(found))
        return [] if ours and len(found) == before else passed

    passed = walk(folder, frozenset(), "")
    if others is not None:
        others += passed
    return (place / name for place, name in found)


def list_folder(
    root: Path, files: list[Path], classes: bool = True, others: Sequence[str] = ()
) -> Listing:
    """Label each file by its top folder. A file outside every class folder has no label."""
    seen = f" Files with no known suffix of audio: {by_suffix(others)}." if others else ""
    if not files:
        raise InputError(
            f"No audio found in {root}. Looked for {' '.join(sorted(AUDIO_SUFFIXES))}.{seen}"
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
            + seen
        )
    if len(mixed := {label for label in labels if label.lower() in SPLIT_WORDS}) > 1:
        raise InputError(
            f"{root} has the split folders {', '.join(sorted(mixed))} beside other audio, so it "
            "is unclear which folders are classes. Move the other audio, or list it in a table."
        )
    layout = "class folders" if labels else "flat folder"
    return Listing(str(root), layout, entries, labels_from="folders")

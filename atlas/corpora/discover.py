"""Recognising what kind of corpus a path holds."""

from dataclasses import replace
from pathlib import Path

from atlas.corpora.folders import AUDIO_SUFFIXES, audio_files, list_folder
from atlas.corpora.layouts import BY_FILE_NAMES, BY_TABLE
from atlas.corpora.listing import Listing, check_count, check_name
from atlas.corpora.speech import common_voice, common_voice_table, fleurs
from atlas.corpora.tables import list_table
from atlas.errors import InputError
from atlas.files import StrPath


def list_corpus(
    path: StrPath, label: str | None = None, task: str | None = None, target: str | None = None
) -> Listing:
    """List the clips of a folder or a table, without opening them."""
    path = Path(path).absolute()
    try:
        listing = _list(path, label, task, target)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}.") from error
    if not listing.entries:
        raise InputError(f"{path}: no row of its tables names a clip.")
    check_count(path, len(listing.entries))
    for entry in listing.entries:
        check_name(entry.path)
        if "\0" in entry.clip_id:
            raise InputError(f"{path}: its table lists {entry.clip_id!r}, which is not a path.")
    labelled = any(entry.label for entry in listing.entries)
    spoken = any(entry.transcript for entry in listing.entries)
    if labelled and spoken and not (task or label):
        raise InputError(
            f"{path} has both labels and transcripts. Pass --task classify or --task transcribe, "
            "or set 'task' on the dataset."
        )
    if label and task == "transcribe":
        raise InputError(f"{path}: the label column '{label}' has no use in task 'transcribe'.")
    task = task or ("classify" if label else "transcribe" if spoken else listing.task)
    if task == "classify":
        return replace(listing, task=task)
    entries = [replace(entry, label="") if entry.label else entry for entry in listing.entries]
    return replace(listing, entries=entries, task=task, metric="cer", max_seconds=None)


def _list(path: Path, label: str | None, task: str | None, target: str | None) -> Listing:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        if path.suffix.lower() in AUDIO_SUFFIXES:
            raise InputError(f"{path} is one clip. Name a folder of audio, or a CSV or TSV table.")
        return common_voice_table(path, label) or list_table(path, label, target)
    if target:
        raise InputError(f"{path} is a folder, so it has no target column '{target}'.")
    for by_table in (*BY_TABLE, common_voice, fleurs):
        if listing := by_table(path, label):
            return listing
    if label:
        raise InputError(f"{path} is a folder, so it has no column '{label}' to take labels from.")
    files = list(audio_files(path))
    for by_names in BY_FILE_NAMES:
        if listing := by_names(path, files):
            return listing
    return list_folder(path, files, classes=task != "transcribe")

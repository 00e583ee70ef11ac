"""Recognising what kind of corpus a path holds."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from atlas.checks import listing as checks
from atlas.checks.picks import classes_only_held_out
from atlas.config import DatasetConfig
from atlas.corpora.annotations import FOLDERS, annotated_folder, annotation_file
from atlas.corpora.audio_folder import audio_folder
from atlas.corpora.beside import above_audio, among_audio, beside_layout, beside_table, told
from atlas.corpora.folders import AUDIO_SUFFIXES, audio_files, list_folder
from atlas.corpora.kaldi import kaldi
from atlas.corpora.layouts import BY_FILE_NAMES, BY_TABLE
from atlas.corpora.listing import Listing, Roles, check_count, check_name
from atlas.corpora.packed import packed_audio
from atlas.corpora.roles import refuse_roles
from atlas.corpora.speech import common_voice, common_voice_table, fleurs
from atlas.corpora.spontaneous import spontaneous_speech
from atlas.corpora.tables import list_table
from atlas.errors import InputError, examples
from atlas.files import StrPath
from atlas.tasks import TASKS
from atlas.tasks.choosing import with_task

# Layouts whose columns the user may choose. Each takes its folder, or one of its tables.
WITH_COLUMNS = [kaldi, spontaneous_speech, audio_folder, packed_audio]


def list_dataset(
    dataset: DatasetConfig, read: Callable[[Roles], Listing] | None = None, role: str | None = None
) -> Listing:
    """List a corpus to choose a layer on, and refuse it if no audio could make that possible.

    role: the column that the task must read, if the dataset names no task.
    """
    listing = list_corpus(
        dataset.path, dataset.label, dataset.task, dataset.target, dataset.columns, read, role
    )
    task = TASKS[listing.task]
    listing = task.with_choices(listing, dataset.metric, dataset.max_seconds)
    task.check(listing.source, listing.entries)
    return _trainable(listing)


def _trainable(listing: Listing) -> Listing:
    """Train can only shrink from here, as clips are skipped or held out.

    While labelling is under way, a rare class may turn up in test first. Its labels then wait.
    """
    task, entries = TASKS[listing.task], listing.entries
    # An official split that will not do gives way to a seeded one.
    train = [e for e in entries if listing.official_split or e.split in ("", "train")]
    known = {"", *map(task.class_of, train)}
    held = [e for e in entries if task.class_of(e) not in known and os.path.isfile(e.path)]
    if held and len(known) > 2 and not all(map(task.class_of, train)):
        warnings = [*listing.warnings, *classes_only_held_out(list(map(task.class_of, held)))]
        entries = [e if task.class_of(e) in known else replace(e, label="") for e in entries]
        return replace(listing, entries=entries, warnings=warnings)
    if absent := sorted(set(map(task.class_of, held))):
        raise InputError(
            f"{listing.source}: no train clip has the class {examples(map(repr, absent))}. "
            "Give each class a readable clip in train, or remove the class."
        )
    return listing


def list_corpus(
    path: StrPath,
    label: str | None = None,
    task: str | None = None,
    target: str | None = None,
    columns: Mapping[str, str] | None = None,
    read: Callable[[Roles], Listing] | None = None,
    role: str | None = None,
) -> Listing:
    """List the clips of a folder or a table, without opening them.

    read: lists a table that is in memory, in place of `path`.
    """
    path = Path(path).absolute()
    named = {key: name for key, name in (("label", label), ("target", target)) if name}
    roles = {**(columns or {}), **named}
    listing = checked(path, lambda: read(roles) if read else _list(path, roles, task))
    return one_entry_each(with_task(listing, roles.get("label"), task, role))


def one_entry_each(listing: Listing) -> Listing:
    """A task that can use a clip with several labels has joined its entries by now."""
    if listing.relabelled and len({e.clip_id for e in listing.entries}) < len(listing.entries):
        raise InputError(
            f"{listing.relabelled} Keep one row for each clip. If a clip has several classes, pass "
            "--task tag, and if rows are events that may overlap, pass --task detect."
        )
    return listing


def checked(path: Path, read: Callable[[], Listing]) -> Listing:
    """Return what `read` lists, unless it is nothing, too much, or no paths."""
    try:
        listing = read()
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}.") from error
    if not listing.entries:
        raise InputError(f"{path}: no row of its tables names a clip.")
    check_count(path, len(listing.entries))
    for entry in listing.entries:
        check_name(entry.path)
        if "\0" in entry.clip_id:
            raise InputError(f"{path}: its table lists {entry.clip_id!r}, which is not a path.")
    return listing


def _reads_labels(task: str | None) -> bool:
    return not task or TASKS[task].role == "label"


def with_columns(path: Path, roles: Roles) -> Listing | None:
    return next(filter(None, (layout(path, roles) for layout in WITH_COLUMNS)), None)


def _list(path: Path, roles: Roles, task: str | None) -> Listing:
    label, target = roles.get("label"), roles.get("target")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if known := with_columns(path, roles):
        return known
    if not path.is_dir():
        if path.suffix.lower() in AUDIO_SUFFIXES:
            raise InputError(f"{path} is one clip. Name a folder of audio, or a table of clips.")
        if roles.keys() <= {"label"} and (annotated := annotation_file(path, label)):
            return annotated
        if listing := common_voice_table(path, label):
            refuse_roles(f"{path} is a table of Common Voice", roles)
        listing = listing or list_table(path, roles)
        return told(listing, beside_table(path, listing))
    if target:
        raise InputError(f"{path} is a folder, so it has no target column '{target}'.")
    refuse_roles(f"{path} is a folder", roles)
    for by_table in (*BY_TABLE, common_voice, fleurs):
        if known := by_table(path, label):
            return told(known, beside_layout(path, known))
    others: list[str] = []
    files = list(audio_files(path, others))
    found = annotated_folder(path, files, others, label, task)
    if found.listing:
        return told(found.listing, among_audio(path, found.listing, found.rest), *found.warnings)
    if label and label != FOLDERS:
        raise InputError(f"{path} is a folder, so it has no column '{label}' to take labels from.")
    by_names = filter(None, (layout(path, files) for layout in BY_FILE_NAMES))
    listing = next(by_names, None) or list_folder(path, files, _reads_labels(task), others)
    unread = among_audio(path, listing, found.rest)
    for name in () if listing.official_split else above_audio(path, listing):
        unread.add_table(name)
    return told(listing, unread, *found.warnings, *checks.unread_split_folders(listing.entries))

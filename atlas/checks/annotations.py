"""What annotation files hold that was not read, or was read another way."""

from collections.abc import Iterator, Mapping, Sequence

from atlas.checks import check, counted
from atlas.corpora.listing import Entry
from atlas.errors import examples

FORMATS_READ = "Only Raven tables, Audacity label tracks and Praat TextGrids are read beside audio."


@check("caution")
def annotations_without_recording(names: Sequence[str]) -> Iterator[str]:
    """Annotations were not read, as their recording was not found."""
    if names:
        yield (
            f"Annotations of {counted(len(names), 'recording')} were not read, as the audio was "
            f"not found: {examples(names)}. Put each file beside its recording, and give both one "
            "name, as in a.wav and a.txt."
        )


@check("caution")
def doubted_annotations(kinds: Mapping[str, str]) -> Iterator[str]:
    """Timed files look like transcripts or measurements, and were not read.

    kinds: what each file seems to hold.
    """
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name in kinds if kinds[name] == kind]
        yield (
            f"The times in {counted(len(names), 'file')} seem to be of {kind}, and were not read: "
            f"{examples(names)}. To find such parts of the audio as events, pass --task detect."
        )


@check("caution")
def annotations_outside(folders: Sequence[str]) -> Iterator[str]:
    """Annotations lie outside the folder of audio, unread."""
    if folders:
        yield (
            f"The annotations in {examples(folders)} are outside the folder of audio, and were not "
            "read. To use them, name the folder that holds both."
        )


@check("caution")
def few_annotations_in_classes(names: Sequence[str], marked: int, files: int) -> Iterator[str]:
    """Under half of the files are annotated, so folders give the labels."""
    yield (
        f"Only {marked:,} of {counted(files, 'audio file')} have annotations, so the folders are "
        f"the classes, and the annotations were not read: {examples(names)}. To use them in "
        "place of the folders, pass --task detect."
    )


@check("note")
def folders_not_classes(folders: Sequence[str]) -> Iterator[str]:
    """Annotations give the labels, though folders could have."""
    if folders:
        yield (
            f"The labels come from annotation files, and not from the {len(folders):,} folders "
            f"({examples(folders)}). To give each whole file its folder's class, pass --label "
            "folder."
        )


@check("note")
def joined_annotations(files: Sequence[Sequence[str]]) -> Iterator[str]:
    """A recording's several annotation files were joined."""
    if files:
        yield (
            f"For {counted(len(files), 'recording')}, the events of several annotation files were "
            f"joined, such as {examples(files[0])}. If one replaces another, remove the other."
        )


@check("caution")
def labels_from_several_tracks(tracks: Mapping[str, str]) -> Iterator[str]:
    """The labels come from differently named columns or tiers.

    tracks: for each column or tier that was read, a file that has it.
    """
    if len({name.casefold() for name in tracks}) > 1:
        where = examples(f"{name!r} in {file}" for name, file in tracks.items())
        yield (
            f"The labels come from {len(tracks)} columns or tiers: {where}. If those hold "
            "different kinds of label, keep the files of one kind."
        )


@check("note")
def unread_tracks(read: Sequence[str], unread: Sequence[str]) -> Iterator[str]:
    """Another column or tier of the annotations has text."""
    if unread := [name for name in unread if name not in read]:
        used = f", as the labels come from {examples(map(repr, read))}" if read else ""
        yield (
            f"The annotations' text under {examples(map(repr, unread), 6)} was not read{used}. To "
            "take the labels from another column or tier, pass --label."
        )


@check("caution")
def point_annotations(files: Sequence[str]) -> Iterator[str]:
    """Annotations without a length were left out.

    files: the file of each such annotation, here and below.
    """
    if files:
        yield (
            f"Left out {counted(len(files), 'annotation')} with no length, in {_files(files)}. If "
            "such a point marks an event, give it a start and an end, or it counts as background."
        )


@check("caution")
def unlabelled_annotations(files: Sequence[str], only_class: str) -> Iterator[str]:
    """Some or all annotations have no label."""
    if files and only_class:
        yield (
            f"No annotation has a label, so all {len(files):,} are of one class, {only_class!r}. "
            "To tell kinds of event apart, label them, or name their column with --label."
        )
    elif files:
        yield (
            f"There is no label on {counted(len(files), 'annotation')}, in {_files(files)}, so "
            "nothing is learned from them. Label them, or delete them."
        )


@check("note")
def repeated_annotations(files: Sequence[str]) -> Iterator[str]:
    """A repeated annotation counts once."""
    if files:
        yield (
            f"Left out {counted(len(files), 'annotation')} with the times and the label of "
            f"another, in {_files(files)}. Each event counts once."
        )


@check("note")
def annotations_across_files(files: Sequence[str]) -> Iterator[str]:
    """A Raven selection was cut at its recording's end."""
    if files:
        yield (
            f"Cut {counted(len(files), 'selection')} at the end of the recording in which each "
            f"begins, in {_files(files)}. To keep the rest, select it in the next recording."
        )


@check("caution")
def overlapping_annotations(clips: Sequence[Entry]) -> Iterator[str]:
    """A span of another class covers most of a clip."""
    mixed: dict[str, None] = {}
    sounding: list[Entry] = []
    spans = (clip for clip in clips if clip.label and clip.end)
    for clip in sorted(spans, key=lambda clip: (str(clip.path), clip.start)):
        sounding = [c for c in sounding[-100:] if c.path == clip.path and (c.end or 0) > clip.start]
        for other in sounding:
            shared = min(clip.end or 0, other.end or 0) - clip.start
            if other.label != clip.label and other.clip_id != clip.clip_id:
                mixed |= {
                    c.clip_id: None for c in (other, clip) if 2 * shared > (c.end or 0) - c.start
                }
        sounding.append(clip)
    if mixed:
        yield (
            f"A span of another class covers most of {counted(len(mixed), 'clip')}, such as "
            f"{next(iter(mixed))}. Each clip has only its own label, so scores may be too low. "
            "The task 'detect' allows events to overlap."
        )


@check("note")
def unused_recordings(eventless: Sequence[Entry], task: str) -> Iterator[str]:
    """Annotations are the clips, and some recordings have none."""
    if eventless:
        yield (
            f"In task '{task}' each annotation is a clip, so nothing is used of "
            f"{counted(len(eventless), 'recording')} without one: "
            f"{examples(entry.clip_id for entry in eventless)}."
        )


def _files(files: Sequence[str]) -> str:
    return examples(dict.fromkeys(files))

"""What a known layout holds that was left out, or was read another way. No audio is opened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from atlas.checks import check, counted
from atlas.errors import examples


@check("caution")
def parts_left_out(names: Sequence[str], read: Sequence[str]) -> Iterator[str]:
    """A part of the corpus was left out."""
    if names:
        yield (
            f"Left out {counted(len(names), 'part')} of the corpus: {examples(names, 6)}. The "
            f"clips come from {examples(read, 6)}. To read another part, name it by itself, or "
            "give it the name train, validation or test."
        )


@check("caution")
def parts_pooled(splits: Mapping[str, str]) -> Iterator[str]:
    """Validation or test joins several of the corpus's parts.

    splits: by the name of a part.
    """
    for split in ("validation", "test"):
        if len(names := [name for name in splits if splits[name] == split]) > 1:
            yield (
                f"The {split} split joins {examples(names, 6)}, so its score is of no one of "
                "them. To score one, link only the parts that you want into a new folder."
            )


@check("note")
def parts_without_train(names: Sequence[str]) -> Iterator[str]:
    """No part is train, so the split is seeded."""
    yield (
        f"No part of the corpus is train, so the clips of {examples(names)} got a seeded split. "
        "Do not compare the scores with published ones."
    )


@check("note")
def markers_removed(markers: Counter[str], clips: int) -> Iterator[str]:
    """Markers such as `[noise]` were removed from transcripts."""
    if markers:
        seen = examples((f"{marker} ({count:,})" for marker, count in markers.most_common()), 5)
        yield (
            f"Markers were taken out of {counted(clips, 'transcript')}, and are neither learned "
            f"nor scored: {seen}. If any is speech, write it without brackets."
        )


@check("note")
def commands_not_run(table: str, count: int) -> Iterator[str]:
    """A resampling command in `wav.scp` was not run."""
    if count:
        yield (
            f"{counted(count, 'command')} in {table} would resample a file. No command is run: "
            "each file was read as it is, and resampled to the encoder's rate."
        )


@check("caution")
def lines_without_utterance(table: str, keys: Sequence[str]) -> Iterator[str]:
    """Lines of a Kaldi file belong to no utterance."""
    if keys:
        yield (
            f"{table} has {counted(len(keys), 'line')} that no utterance uses: {examples(keys)}. "
            "Correct the names, or delete those lines."
        )


@check("note")
def background_noise_left_out(folder: str, files: int) -> Iterator[str]:
    """Speech Commands' background noise is no class."""
    if files:
        yield (
            f"{folder} is no class, and was left out with its {counted(files, 'recording')}. For a "
            "class of silence, cut them into clips in a folder of another name."
        )


@check("note")
def split_lists_missing(names: Sequence[str]) -> Iterator[str]:
    """Speech Commands lacks a list, so a hash splits it."""
    if names:
        yield (
            f"This Speech Commands has no clips in {' or '.join(names)}. They were placed by "
            "a hash of the speaker's name, which is how the published lists were made."
        )


@check("note")
def listed_clips_missing(table: str, absent: Sequence[str], listed: int) -> Iterator[str]:
    """Speech Commands' lists name missing clips."""
    if absent:
        yield (
            f"Of the {counted(listed, 'clip')} in {table}, this copy lacks {len(absent):,}, such "
            f"as {absent[0]}. Do not compare the scores with those on the whole corpus."
        )


@check("note")
def clips_outside_the_splits(table: str, kept: int, left_out: int) -> Iterator[str]:
    """Spontaneous Speech has clips without a split."""
    if kept or left_out:
        yield (
            f"{table} gives no split to {counted(kept + left_out, 'clip')}, as is usual until a "
            f"clip is validated. Of those, {kept:,} went to train as audio alone, and {left_out:,} "
            "were left out because their speakers are held out. Fill in 'split' to use them."
        )


@check("note")
def clips_transcribed_twice(table: str, names: Sequence[str]) -> Iterator[str]:
    """Spontaneous Speech has several rows for one clip."""
    if names:
        yield (
            f"{table} has several rows for {counted(len(names), 'clip')}: {examples(names)}. The "
            "row with a split, or else with the most votes, was read."
        )


@check("caution")
def audio_left_out(tables: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    """Audio without a row in the metadata was left out."""
    if names:
        yield (
            f"Left out {counted(len(names), 'audio file')} with no row in {examples(tables)}: "
            f"{examples(names)}. Add a row for each that you want read."
        )


@check("caution")
def labels_from_folders(folders: Sequence[str], columns: Sequence[str]) -> Iterator[str]:
    """Folders give the labels, though a column might."""
    if columns:
        yield (
            f"The metadata has no 'label' column, so the {len(folders):,} folders are the classes "
            f"({examples(folders)}). If the labels are in a column ({examples(columns, 6)}), name "
            "it with --label. If not, pass --label folder."
        )


@check("caution")
def shards_missing(found: int, stated: int) -> Iterator[str]:
    """Some of a dataset's Parquet files are missing."""
    if found < stated:
        yield (
            f"Only {found:,} of the {stated:,} Parquet files are here, and they may lack whole "
            "classes or speakers. Do not compare the scores with those on the whole corpus."
        )


@check("caution")
def unread_label_files(names: Sequence[str]) -> Iterator[str]:
    """A Kaldi file that could hold labels was not read."""
    if names:
        yield (
            f"The Kaldi data has no text and no utt2label. If the labels are in another file "
            f"({examples(names, 6)}), name it with --label."
        )


@check("caution")
def times_of_packed_audio(names: Sequence[str]) -> Iterator[str]:
    """Audio inside Parquet was read whole, despite columns of times."""
    yield (
        f"Each row's audio was read whole, since times such as {examples(map(repr, names))} "
        "mostly say where it was cut from. If they mark a part of it, pass --column start=NAME "
        "and --column end=NAME."
    )

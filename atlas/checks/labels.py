"""Labels that may not mean what they were read as."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from atlas.checks import Caveat, check, counted
from atlas.corpora.spelling import clashes, plain_spelling
from atlas.errors import examples

PLACEHOLDERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"})
NUMBER = re.compile(
    r"[-+$€£]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)? ?([%°]|[a-z]{1,3}|years|months|seconds)?",
    re.IGNORECASE,
)
FRACTION = re.compile(r"[.,]\d*[1-9]|e-", re.IGNORECASE)
MEASURED = re.compile(
    r"(?<![a-z])(age|years?|duration|length|weight|height|mass|size|distance|speed|count|tempo|bpm"
    r"|temperature|score|rating|mos|snr|db|hz|f0|frequency|loudness|valence|arousal)$"
)
IDENTIFYING = re.compile(r"(id|class|category|cluster|digit|speaker|actor|subject|species)s?$")
WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,5})(\.0+)?")
BRACKETED = re.compile(r"""[\[({](.*(,|['"] ['"]).*|[\d.]+( [\d.]+)+)[\])}]""")
JOINED = re.compile(r" ?[+&/,] ?")
FEW_VALUES = 10  # as on a rating scale, whose steps make fair classes


def label_warnings(classes: Sequence[str]) -> list[Caveat]:
    """classes: each clip's, or '' where it has none."""
    return [
        *labels_nearly_all_distinct(classes),
        *labels_typed_twice(classes),
        *placeholder_labels(classes),
    ]


@check("note")
def task_chosen(task: str, seen: str) -> Iterator[str]:
    """The labels made the task `regress` or `tag`."""
    yield (
        f"{seen}, so the task is '{task}'. Pass --task {task} to say so, or --task classify to "
        "make each label a class."
    )


@check("grave")
def measurements_as_classes(classes: Sequence[str]) -> Iterator[str]:
    """Numbers with fractions became classes."""
    counts = Counter(filter(None, classes))
    numbers = [name for name in counts if NUMBER.fullmatch(name)]
    if 2 * len(numbers) > len(counts) and (fractions := list(filter(FRACTION.search, numbers))):
        yield (
            f"Labels that look like measurements became {counted(len(numbers), 'class')} with no "
            f"order, in {counted(sum(counts[name] for name in numbers), 'clip')}: "
            f"{examples(map(repr, fractions))}. A near miss counts as wrong. Pass --task "
            "regress to predict the numbers, or --task classify to keep the classes."
        )


@check("caution")
def column_of_measurements(heading: str, classes: Sequence[str]) -> Iterator[str]:
    """Whole numbers under a heading such as `age` became classes.

    Whole numbers are usually the ids of classes, so here the heading has to tell.
    """
    names = set(classes) - {""} if MEASURED.search(heading) else set()
    whole = [name for name in names if NUMBER.fullmatch(name) and not FRACTION.search(name)]
    if len(whole) > FEW_VALUES and not any(map(FRACTION.search, names)):
        yield (
            f"The numbers in '{heading}' became {counted(len(whole), 'class')} with no order, in "
            f"{counted(sum(map(bool, classes)), 'clip')}. If they are measurements, a near miss "
            "counts as wrong. Pass --task regress to predict them, or --task classify to keep this."
        )


@check("note")
def whole_numbers_as_classes(heading: str, classes: Sequence[str], typed: bool) -> Iterator[str]:
    """Whole numbers that could be amounts became classes.

    Programs number classes from 0 with no gap, as people do only a short scale of ratings.

    typed: whether they are from a table, and not from a program's own list.
    """
    names = set(classes) - {""}
    if len(names) < 3 or IDENTIFYING.search(heading) or not all(map(WHOLE.fullmatch, names)):
        return
    numbers = sorted(map(float, names))
    scale = typed and numbers[-1] <= FEW_VALUES
    if scale or MEASURED.search(heading) or numbers != list(range(len(numbers))):
        yield (
            f"Whole numbers from {numbers[0]:g} to {numbers[-1]:g} became "
            f"{counted(len(names), 'class')} with no order. If they are amounts, such as ratings "
            "or ages, pass --task regress. If not, pass --task classify."
        )


@check("grave")
def lists_as_classes(classes: Sequence[str]) -> Iterator[str]:
    """Lists such as `dog;rain` became one class each."""
    counts = Counter(filter(None, classes))
    # One class may be named 'Chuckle, chortle'. The parts of a list turn up in other places too.
    places = {(p, n) for name in counts for n, p in enumerate(name.split(", ")) if ", " in name}
    moving = {part for part, count in Counter(part for part, _ in places).items() if count > 1}

    joined = Counter(part for name in counts if JOINED.search(name) for part in JOINED.split(name))
    words = {name: re.split(" and | ", name) for name in counts}
    spelled = [name for name, own in words.items() if len(own) > 1 and counts.keys() >= set(own)]

    def is_list(name: str) -> bool:
        name = html.unescape(name)  # the semicolon of &amp; separates nothing
        if re.search(r"\S ?[;|] ?\S|[^\d\s],\S|\d,(\D\S|\d+,)", name) or BRACKETED.fullmatch(name):
            return True
        if ", " in name and any(part in counts or part in moving for part in name.split(", ")):
            return True
        parts = JOINED.split(name)
        if len(parts) > 1 and (
            counts.keys() >= {*parts} or min(map(joined.__getitem__, parts)) > 1
        ):
            return True
        # One such class beside its parts, as 'pop rock' is, may well be a class.
        return name in spelled and len(spelled) > 1

    if found := list(filter(is_list, counts)):
        clips = counted(sum(counts[name] for name in found), "clip")
        yield (
            f"Labels that look like lists of several became one class each, in {clips}: "
            f"{examples(map(repr, found))}. "
            "Pass --task tag if a clip can have several classes, or --task classify if these are "
            "names."
        )


@check("note")
def spans_as_clips(spans: int, recordings: int) -> Iterator[str]:
    """Labelled spans that could be events became clips.

    spans: those with a label.
    """
    if spans > recordings:
        yield (
            f"Each of {spans:,} labelled spans of {counted(recordings, 'recording')} became a clip "
            "to classify. To find such events in whole recordings, pass --task detect. If not, "
            "pass --task classify."
        )


@check("grave")
def labels_nearly_all_distinct(classes: Sequence[str]) -> Iterator[str]:
    """Most clips have a label that no other has.

    One label for each class, among many clips without any, is a fair way to start.
    """
    alone = [name for name, count in Counter(classes).items() if name and count == 1]
    if len(alone) >= FEW_VALUES and 2 * len(alone) > len(classes):
        yield (
            f"{len(alone):,} of {len(classes):,} clips have a label that no other has, so they "
            f"cannot be both learned and tested: {examples(map(repr, alone))}. If these are names, "
            "numbers or sentences, choose a column of classes with --label."
        )


@check("caution")
def labels_typed_twice(classes: Sequence[str]) -> Iterator[str]:
    """Two classes differ only in how they are typed."""
    if found := clashes(map(plain_spelling, classes), classes):
        cases = (" and ".join(repr(classes[row]) for row in rows) for rows in found)
        names = {classes[row] for rows in found for row in rows}
        yield (
            "Labels that differ only in case or in how they are typed count as different classes: "
            f"{examples(cases)}. Spell them alike in the "
            f"{counted(sum(name in names for name in classes), 'clip')} that have them."
        )


@check("caution")
def placeholder_labels(classes: Sequence[str]) -> Iterator[str]:
    """A placeholder such as `NA` became a class."""
    if found := [name for name in classes if name.casefold() in PLACEHOLDERS]:
        yield (
            f"Placeholders count as classes in {counted(len(found), 'clip')}; leave the cell empty "
            f"for a clip without a label: {examples(map(repr, sorted(set(found))))}."
        )


@check("caution")
def labels_never_fitted(labels: Sequence[str], classes: set[str]) -> Iterator[str]:
    """`LayerSelector.score` got a label that is no fitted class."""
    if unknown := [label for label in labels if label and label not in classes]:
        yield (
            f"In {counted(len(unknown), 'clip')}, the label in y ({examples(sorted({*unknown}))}) "
            f"is no fitted class ({examples(sorted(classes))}), and counts as wrong. Spell the "
            "labels as in fit."
        )

"""Reasons to doubt a score of numbers or of tags."""

import re
from collections.abc import Iterator, Mapping, Sequence

from atlas.checks import check, counted
from atlas.errors import examples

FEW_TAGGED = 3  # test clips of a tag
BEYOND = 0.1  # of the test clips, that may lie outside train's range
OUTWEIGHING = 0.5  # of the squared distances from the mean
TAIL = 0.03  # of the clips. Of normal numbers, those make a fifth of the variance.
ENOUGH_TO_OUTWEIGH = 30  # clips
MARKS = frozenset({"0", "1", "-1", "0.0", "1.0", "-1.0", "true", "false", "yes", "no"})
DECIMAL = re.compile(r"-?\d*\.\d+")


@check("caution")
def held_out_all_alike(split: str, clips: int) -> Iterator[str]:
    """Validation or test has only one label, and is not used."""
    yield (
        f"The {split} split has only one label among its {counted(clips, 'labelled clip')}, and a "
        f"score on those would mean nothing, so they are not used. Give {split} clips with other "
        "labels."
    )


@check("caution")
def ambiguous_commas(labels: Sequence[str]) -> Iterator[str]:
    """Commas that could mark thousands were read as decimal."""
    if labels:
        yield (
            f"Every number has three digits after its comma, as in {examples(labels)}, and that "
            "was read as a decimal comma. If it marks thousands, remove it."
        )


@check("caution")
def numbers_beyond_train(train: Sequence[float], test: Sequence[float]) -> Iterator[str]:
    """Many test numbers lie well outside train's range."""
    low, high = min(train), max(train)
    margin = BEYOND * (high - low)
    beyond = sum(not low - margin <= number <= high + margin for number in test)
    if beyond > max(BEYOND * len(test), 1):
        yield (
            f"{beyond:,} of {counted(len(test), 'test clip')} have numbers well outside train's, "
            f"which run from {low:g} to {high:g}. The score is then one of extrapolating. Give "
            "train the whole range."
        )


@check("caution")
def outlying_numbers(numbers: Sequence[float]) -> Iterator[str]:
    """One far number, such as -999, outweighs the rest.

    A code for 'missing', such as -999, is usually the same number each time.
    """
    if len(numbers) < ENOUGH_TO_OUTWEIGH:
        return
    mean = sum(numbers) / len(numbers)
    far = max(numbers, key=lambda number: abs(number - mean))
    rest = [number for number in numbers if number != far]
    count, total = len(numbers) - len(rest), sum((number - mean) ** 2 for number in numbers)
    if len(set(rest)) < 2 or count > BEYOND * len(numbers):
        return
    low, high = min(rest), max(rest)
    apart = not low - (high - low) <= far <= high + (high - low)
    if apart and count * (far - mean) ** 2 > OUTWEIGHING * total:
        yield (
            f"The number {far:g}, in {counted(count, 'clip')}, is far from the others, which run "
            f"from {low:g} to {high:g}, and outweighs them all in R². If it stands for a missing "
            "value, leave the cell empty. Otherwise consider the numbers' logarithms."
        )


@check("caution")
def long_tailed_numbers(numbers: Sequence[float]) -> Iterator[str]:
    """A few numbers make over half of the variance."""
    if len(numbers) < ENOUGH_TO_OUTWEIGH:
        return
    mean = sum(numbers) / len(numbers)
    squares = sorted(((number - mean) ** 2 for number in numbers), reverse=True)
    count = max(round(TAIL * len(numbers)), 1)
    if (share := sum(squares[:count]) / (sum(squares) or 1)) > OUTWEIGHING:
        yield (
            f"The numbers have a long tail: {count:,} of {counted(len(numbers), 'clip')} make "
            f"{share:.0%} of their variance. R² then rests on a few test clips, and its interval "
            "can be too narrow. Read Spearman's r beside it, or use the numbers' logarithms."
        )


@check("note")
def commas_kept_in_tags(tags: Sequence[str]) -> Iterator[str]:
    """A comma was read as part of a tag's name."""
    if tags:
        yield (
            f"Other marks separate the tags, so the commas of {counted(len(tags), 'tag')} are part "
            f"of the name: {examples(map(repr, tags))}. If those are several, use semicolons."
        )


@check("grave")
def values_as_tags(tags: Sequence[str], one_each: bool) -> Iterator[str]:
    """The tags look like values, and not like names.

    tags: all that the corpus has. 0 and 1 may be the places of a row, unless `one_each`.
    """
    marks = {tag.casefold() for tag in tags} <= MARKS and (one_each or not {*tags} <= {"0", "1"})
    if marks or 2 * sum(bool(DECIMAL.fullmatch(tag)) for tag in tags) > len(tags):
        yield (
            f"The tags are {examples(map(repr, tags))}, which look like answers and not like "
            "names, so mean AP may mean nothing. List the names of each clip's tags, or give it a "
            "row of 0 and 1. For one answer or one number, pass --task classify or --task regress."
        )


@check("caution")
def tags_not_in_train(tags: Sequence[str]) -> Iterator[str]:
    """A tag has no train clip."""
    if tags:
        yield (
            f"No train clip has the tag {examples(map(repr, tags))}, so {counted(len(tags), 'tag')}"
            " can never be found. One that test has scores its prevalence, which lowers the mean. "
            "Give each tag train clips, or remove it."
        )


@check("caution")
def tags_on_every_clip(tags: Sequence[str]) -> Iterator[str]:
    """A tag is on every labelled clip."""
    if tags:
        yield (
            f"Every labelled clip has the tag {examples(map(repr, tags))}. Its average precision "
            "is 1 whatever the audio, which raises the mean. Remove it, or add clips without it."
        )


@check("caution")
def tags_not_in_test(clips: Mapping[str, int]) -> Iterator[str]:
    """A tag has no test clip.

    clips: how many test clips have each tag.
    """
    if absent := [tag for tag, count in clips.items() if not count]:
        yield (
            f"No test clip has the tag {examples(map(repr, absent))}, so the mean is over "
            f"{len(clips) - len(absent):,} of {len(clips):,} tags. Add such clips."
        )


@check("caution")
def rare_test_tags(clips: Mapping[str, int]) -> Iterator[str]:
    """Many tags have only one or two test clips.

    clips: how many clips of one test fold have each tag.
    """
    present = [tag for tag, count in clips.items() if count]
    rare = [tag for tag in present if clips[tag] < FEW_TAGGED]
    if 10 * len(rare) > len(present):
        yield (
            f"{len(rare):,} of {len(present):,} tags are scored on one or two clips: "
            f"{examples(map(repr, rare))}. Their average precision is rough, and tends to be "
            "higher than on a large test set. Add such clips, or remove the rarest tags."
        )

"""Running a head along a long recording."""

from collections.abc import Iterator, Sequence

from atlas.checks import check, counted
from atlas.checks.lengths import SLACK, lengths_in_words
from atlas.errors import examples


@check("grave")
def no_background_class(classes: Sequence[str]) -> Iterator[str]:
    """`detect` runs a model of clips that knows no background."""
    yield (
        f"None of the model's classes ({examples(map(repr, classes))}) stands for background, and "
        "every train clip had one of them. So it can report any audio as an event, silence too. "
        "Name such a class with --background, or add clips with the label 'none' and select again."
    )


@check("note")
def background_left_out(names: Sequence[str]) -> Iterator[str]:
    """`detect` took a class for background."""
    if names:
        yield (
            f"Taken for background, and not reported as events: {', '.join(map(repr, names))}. "
            "Choose otherwise with --background."
        )


@check("grave")
def window_guessed(seconds: float) -> Iterator[str]:
    """The export lacks its train clips' length, so `detect` guessed it."""
    yield (
        "The export does not say how long its train clips were, so a window of "
        f"{seconds:g} s is a guess, and events can be wrong. Give their length with --window, or "
        "export it again."
    )


@check("grave")
def window_unlike_train(seconds: float, fitted: Sequence[float]) -> Iterator[str]:
    """`--window` is much longer or shorter than train's clips."""
    low, high = fitted
    if not low / SLACK <= seconds <= high * SLACK:
        usual = lengths_in_words(low, high)
        yield (
            f"The window is {seconds:g} s long, and the model was fitted on clips of {usual}. A "
            "vector depends on its clip's length, so events can be wrong, however sure they "
            "look. Leave out --window, or fit on clips of that length."
        )


@check("note")
def too_long_to_answer(names: Sequence[str], seconds: float) -> Iterator[str]:
    """With `--frames`, a clip is too long for the head."""
    if names:
        yield (
            f"With --frames, this head answers only clips of up to {seconds / 60:g} minutes, so "
            f"its table has empty cells for {examples(names)}. List shorter spans in a table."
        )


@check("note")
def only_spans_searched(spans: int) -> Iterator[str]:
    """`detect` searched only the listed spans."""
    if spans:
        yield (
            f"Only what is listed is searched: {counted(spans, 'span')} of files. To find events "
            "outside those, list the recordings without times."
        )

"""Reasons to doubt annotated events, or the scores of the heads that find them."""

from collections.abc import Iterator, Sequence

from atlas.checks import check, counted
from atlas.errors import examples

FEW_EVENTS = 30
NOTABLE = 0.05  # of the events


@check("note")
def recordings_not_annotated(names: Sequence[str]) -> Iterator[str]:
    """Recordings without annotations were left out."""
    if names:
        yield (
            f"Left out {counted(len(names), 'recording')} with no annotated event: "
            f"{examples(names)}. If one holds no event, give it an empty annotation file, or a row "
            "with the label 'none'."
        )


@check("caution")
def events_without_times(names: Sequence[str]) -> Iterator[str]:
    """An event without times lasts its whole recording."""
    if names:
        yield (
            f"Took {counted(len(names), 'label')} with no start and no end to last the whole "
            f"recording: {examples(names)}. Give the times of each event."
        )


@check("caution")
def impossible_events(left_out: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Events with impossible times were left out.

    left_out: each event's name, and its fault.
    """
    for fault in dict.fromkeys(fault for _, fault in left_out):
        names = [name for name, own in left_out if own == fault]
        yield (
            f"An event that {fault} is left out, and its sound counts as background. That is so "
            f"for {counted(len(names), 'event')}: {examples(names)}. Correct the times."
        )


@check("caution")
def events_past_the_end(names: Sequence[str]) -> Iterator[str]:
    """Events were cut at their recording's end."""
    if names:
        yield (
            f"Cut {counted(len(names), 'event')} short at the end of the recording: "
            f"{examples(names)}. Check that the annotations are of these very files."
        )


@check("grave")
def partly_annotated(gaps: Sequence[tuple[str, float, float]]) -> Iterator[str]:
    """Most of a recording is loud but has no annotation.

    gaps: a recording's name, and the start and the end of its time without an event.
    """
    if gaps:
        where = examples(f"{name} from {start:,.0f} to {end:,.0f} s" for name, start, end in gaps)
        yield (
            f"In {counted(len(gaps), 'recording')}, most of the time has no event though it is "
            f"as loud: {where}. It counts as background, so any events there spoil the head and "
            "its score. If it was not annotated, cut it from the recording."
        )


@check("caution")
def events_that_merge(count: int, total: int) -> Iterator[str]:
    """Over 5% of the events touch another of their class."""
    if count > NOTABLE * total:
        yield (
            f"{count:,} of {counted(total, 'event')} touch or overlap an earlier one of their "
            "class. The head finds such events as one, which lowers its score. If they are one "
            "sound, join them."
        )


@check("caution")
def events_shorter_than_frames(count: int, total: int, hop: float) -> Iterator[str]:
    """Over 5% of the events are shorter than a frame."""
    if count > NOTABLE * total:
        yield (
            f"{count:,} of {counted(total, 'event')} are shorter than one of this encoder's "
            f"frames, {1000 * hop:.3g} ms, so few of them can be matched. Annotate each series of "
            "them as one event, or slow the audio down."
        )


@check("note")
def corpus_sampled(split: str, used: float, seconds: float) -> Iterator[str]:
    """Detection used only a sample of train or validation."""
    if used < seconds:
        yield (
            f"The heads used a sample of {used / 3600:.2g} of the {seconds / 3600:,.1f} hours in "
            f"{split}, with every class in it. All of test was scored."
        )


@check("caution")
def few_events(split: str, events: int) -> Iterator[str]:
    """Validation or test has under 30 events."""
    if split == "test" and not events:
        yield "No event is in the test split, so there is no test score. Put some events in test."
    elif events < FEW_EVENTS:
        doubt = "scores are rough" if split == "test" else "choice of layer and threshold is rough"
        yield f"With only {counted(events, 'event')} in {split}, the {doubt}. Annotate more."


@check("caution")
def few_test_recordings(units: int, resampled: str) -> Iterator[str]:
    """Test's events come mostly from one or two recordings."""
    few = "one recording or group" if units == 1 else f"{units} recordings or groups"
    yield (
        f"Test's events come mostly from {few}, so the intervals are over {resampled}, and say "
        "nothing of other recordings. Annotate more recordings, or hold out more."
    )


@check("caution")
def no_better_than_spectrogram(score: float, baseline: float, low: float) -> Iterator[str]:
    """The layer does not clearly beat a spectrogram.

    low: the lower end of the interval of the chosen layer's gain over the baseline.
    """
    if score <= baseline or low <= 0:
        verdict = "no better" if score <= baseline else "not better beyond the noise"
        yield (
            f"The same head on a log-mel spectrogram scores {baseline:.2f} on test, and the chosen "
            f"layer, at {score:.2f}, is {verdict}. Annotate more, or try another encoder."
        )

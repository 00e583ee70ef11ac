"""What in transcripts, and in the heads that learn them, could make an error rate mislead."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from atlas.checks import check, counted
from atlas.checks.scores import FEW_HELD_OUT
from atlas.corpora.listing import Entry
from atlas.corpora.spelling import clashes
from atlas.corpora.text import Spacing, normalise_all
from atlas.errors import examples

if TYPE_CHECKING:
    from atlas.tasks.transcribe.record import HeadRow, SplitGains

# As programs write them. The case matters, since 'na' is a word of Swahili, Hausa and Welsh.
NO_TEXT = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"})


@check("caution")
def audio_with_two_transcripts(entries: Sequence[Entry], sounds: Sequence[str]) -> Iterator[str]:
    """Identical audio has different transcripts."""
    if found := clashes(sounds, normalise_all([entry.transcript for entry in entries])):
        cases = (" = ".join(entries[row].clip_id for row in rows) for rows in found)
        yield (
            f"Identical audio has different transcripts: {examples(cases)}. Correct them, in "
            f"{counted(sum(map(len, found)), 'clip')}."
        )


@check("caution")
def placeholder_transcripts(entries: Sequence[Entry]) -> Iterator[str]:
    """A placeholder such as `NA` counts as speech."""
    if fillers := Counter(entry.transcript for entry in entries if entry.transcript in NO_TEXT):
        cases = (f"{text!r} ({count})" for text, count in fillers.most_common())
        yield (
            "These transcripts are learned and scored as speech; leave the cell empty for a clip "
            f"without one: {examples(cases)}."
        )


@check("caution")
def head_not_trained(reasons: Sequence[str | None]) -> Iterator[str]:
    """A layer got no CTC head.

    reasons: why each head was skipped, if it was.
    """
    yield from dict.fromkeys(filter(None, reasons))


@check("grave")
def head_writes_blanks(heads: Sequence["HeadRow"]) -> Iterator[str]:
    """A CTC head writes almost nothing."""
    if layers := _layers(heads, "mostly blanks"):
        yield (
            f"The head did not converge at layer {layers}. It writes almost nothing, so its error "
            "rate says little of the layer. More transcripts may help, or a larger asr.max_rounds."
        )


@check("caution")
def head_still_improving(heads: Sequence["HeadRow"]) -> Iterator[str]:
    """A CTC head reached `asr.max_rounds` before it converged."""
    if layers := _layers(heads, "still improving"):
        yield (
            f"The head did not converge at layer {layers}. Its error rate may be too high. Raise "
            "asr.max_rounds."
        )


def _layers(heads: Sequence["HeadRow"], outcome: str) -> str:
    return examples(map(str, sorted({head.layer for head in heads if head.outcome == outcome})), 8)


@check("note")
def transcripts_too_long(clips: int) -> Iterator[str]:
    """Train clips with more characters than frames were left out."""
    if clips:
        yield (
            f"Clips with more characters than frames were left out of training: {clips}. "
            "Check that their transcripts belong to their audio."
        )


@check("note")
def unseen_characters(held_out: Sequence[str], characters: Sequence[str]) -> Iterator[str]:
    """Held-out transcripts have characters that train lacks.

    characters: those that the heads can write.
    """
    counts = Counter("".join(held_out))
    if unseen := counts.keys() - set(characters):
        clips = sum(not unseen.isdisjoint(text) for text in held_out)
        yield (
            "Characters that no train transcript has count as errors: "
            f"{examples(map(repr, sorted(unseen)), 8)}, "
            f"{counted(sum(counts[letter] for letter in unseen), 'time')} in "
            f"{counted(clips, 'held-out clip')}. Correct any that are mistyped, and add train "
            "clips for the others."
        )


@check("note")
def script_without_spaces(held_out: Spacing) -> Iterator[str]:
    """The script puts no spaces between words."""
    seen = (
        f"{held_out.unspaced:,} of {counted(held_out.texts, 'held-out transcript')} use a script "
        "that puts no spaces between words"
    )
    if not held_out.has_words:
        yield f"{seen}, so there is no word error rate (WER). Read the CER."
    elif held_out.unspaced:
        yield (
            f"{seen}, so the WER takes the pieces between your spaces for words. Compare it only "
            "with a WER of text that is cut the same way."
        )


@check("note")
def protocol_not_for_speech(protocol: str) -> Iterator[str]:
    """Speech used `holdout` in place of your protocol."""
    if protocol != "holdout":
        yield f"Protocol '{protocol}' does not apply to speech, so 'holdout' was used."


@check("caution")
def few_transcripts(splits: dict[str, "SplitGains"]) -> Iterator[str]:
    """Validation or test has under 30 transcripts."""
    for name, split in splits.items():
        if split.clips < FEW_HELD_OUT:
            yield (
                f"The {name} split has only {counted(split.clips, 'transcribed clip')}, so its "
                f"error rates are rough. Give it {FEW_HELD_OUT} or more."
            )


@check("caution")
def no_test_transcripts(test: "SplitGains | None") -> Iterator[str]:
    """No test clip has a transcript."""
    if not test:
        yield "No test clip has a transcript, so there is no test score or gain. Transcribe some."

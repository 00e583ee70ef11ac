"""Sound that was lost or mended on its way to the encoder."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from atlas.checks import Caveat, check, counted
from atlas.errors import examples

if TYPE_CHECKING:
    from atlas.audio import AudioFacts

Heard = Mapping[str, "AudioFacts"]  # by the clip's name
# By the kHz that most of a clip's energy lies above: the number of such clips, and the first.
HighClips = Mapping[int, tuple[int, str]]

LOST_SECONDS = 0.1  # a few packets, or a quarter of a very short clip
LOUDEST = 10  # lossy codecs overshoot: a real Opus clip peaks at 5
FAINTEST = 1e-3
LARGE_OFFSET = 0.1


def sound_warnings(heard: Heard) -> list[Caveat]:
    """Return all but `sound_above_the_band`, which depends on the encoder."""
    checks = (past_full_scale, crop_misses_the_sound, silent_clips, faint_clips, large_offset)
    of_files = (truncated_files, damaged_files, integer_scale, channels_left_out, several_streams)
    of_parts = (crop_drops_most, spans_after_damage)
    return [found for run in (*checks, *of_files, *of_parts) for found in run(heard)]


def new_audio_warnings(heard: Heard, rate: int) -> list[Caveat]:
    """Return them all, where the encoder's sample rate is known."""
    return [*sound_above_the_band(high_clips(heard), len(heard), rate), *sound_warnings(heard)]


def high_clips(heard: Heard) -> dict[int, tuple[int, str]]:
    found: dict[int, tuple[int, str]] = {}
    for name, facts in heard.items():
        if facts.above_khz:
            count, first = found.get(facts.above_khz, (0, name))
            found[facts.above_khz] = count + 1, first
    return found


def _told(heard: Heard, seen: Callable[["AudioFacts"], object], what: str, do: str) -> list[str]:
    names = [name for name, facts in heard.items() if seen(facts)]
    share = f"{len(names):,} of {counted(len(heard), 'clip')}"
    return [f"{what} ({share}): {examples(names)}. {do}"] if names else []


@check("caution")
def past_full_scale(heard: Heard) -> Iterator[str]:
    """Samples peak at over 10 times full scale."""
    yield from _told(
        heard,
        lambda facts: facts.peak > LOUDEST,
        f"Samples peak at over {LOUDEST} times full scale, and were left so",
        "Scale them to ±1, which encoders expect.",
    )


@check("caution")
def integer_scale(heard: Heard) -> Iterator[str]:
    """Floats at the scale of integers were rescaled."""
    yield from _told(
        heard,
        lambda facts: facts.rescaled,
        "Float samples at the scale of integers were divided by the least full scale of 16, 24 "
        "or 32 bits that holds their peak",
        "Scale them to ±1 yourself to be sure of their level.",
    )


@check("caution")
def silent_clips(heard: Heard) -> Iterator[str]:
    """Silent clips were kept."""
    if names := [name for name, facts in heard.items() if facts.silent and not facts.missed]:
        yield (
            f"Silent clips were kept: {examples(names)} ({len(names):,} of {len(heard):,}). "
            "Remove them, unless silence is a class."
        )


@check("caution")
def faint_clips(heard: Heard) -> Iterator[str]:
    """A clip peaks below -60 dB."""
    yield from _told(
        heard,
        lambda facts: 0 < facts.swing < FAINTEST and not facts.missed,
        "Very quiet audio, with a peak level under -60 dB, may be near silence to an encoder",
        "Amplify it, or remove it if it holds nothing.",
    )


@check("caution")
def large_offset(heard: Heard) -> Iterator[str]:
    """A constant offset holds most of a clip's energy."""
    yield from _told(
        heard,
        lambda facts: abs(facts.offset) > LARGE_OFFSET and not facts.silent,
        "A constant (DC) offset holds most of the energy",
        "Subtract each clip's mean.",
    )


@check("caution")
def crop_misses_the_sound(heard: Heard) -> Iterator[str]:
    """A clip is over 20 dB louder after its crop."""
    yield from _told(
        heard,
        lambda facts: facts.missed,
        "The crop keeps only a silent or quiet start, and the sound is over 20 dB louder after it",
        "Raise max_seconds, or cut the clips to their sound.",
    )


@check("note")
def crop_drops_most(heard: Heard) -> Iterator[str]:
    """The crop keeps under half of a clip."""
    yield from _told(
        heard,
        lambda facts: facts.whole_seconds > 2 * facts.seconds + LOST_SECONDS and not facts.missed,
        "The crop keeps less than half of the length",
        "Raise max_seconds if the rest matters.",
    )


@check("caution")
def truncated_files(heard: Heard) -> Iterator[str]:
    """A file ends before its header says."""
    if names := [name for name, facts in heard.items() if facts.truncated]:
        yield (
            f"{len(names):,} of {counted(len(heard), 'file')} may be truncated. Those that end "
            f"before their headers say were read as far as they go: {examples(names)}. "
            "Copy them again."
        )


@check("caution")
def damaged_files(heard: Heard) -> Iterator[str]:
    """Audio was lost to damage inside a file."""

    def damaged(facts: "AudioFacts") -> bool:
        return facts.lost > min(LOST_SECONDS, facts.seconds / 4)

    lost = sum(facts.lost for facts in heard.values() if damaged(facts))
    yield from _told(
        heard,
        damaged,
        f"About {lost:,.2f} s of audio could not be decoded from damaged files, and was left out",
        "Copy or record them again.",
    )


@check("grave")
def spans_after_damage(heard: Heard) -> Iterator[str]:
    """Damage in a recording may have shifted later spans."""
    most = max((facts.shift for facts in heard.values()), default=0)
    yield from _told(
        heard,
        lambda facts: facts.shift > min(LOST_SECONDS, facts.seconds / 4),
        f"Damage in a recording took out up to {most:,.2f} s, so later spans may be cut too late",
        "Copy the recording again, or check those spans against it.",
    )


@check("note")
def channels_left_out(heard: Heard) -> Iterator[str]:
    """Dead or cancelling channels were left out."""
    yield from _told(
        heard,
        lambda facts: facts.some_channels,
        "Channels that cancel in opposite phase, or that are dead, were left out of the mix",
        "Mix them to mono yourself to choose otherwise.",
    )


@check("note")
def several_streams(heard: Heard) -> Iterator[str]:
    """Only one of a file's audio streams was read."""
    yield from _told(
        heard,
        lambda facts: facts.streams > 1,
        "Of several audio streams, only the one that FFmpeg plays was read",
        "Extract another if you meant it.",
    )


@check("caution")
def sound_above_the_band(high: HighClips, clips: int, rate: int) -> Iterator[str]:
    """Most of a clip's energy is too high-pitched for the encoder.

    rate: the encoder's.
    """
    if found := [high[khz] for khz in sorted(high, reverse=True) if 2000 * khz >= rate]:
        yield (
            f"In {sum(count for count, _ in found):,} of {counted(clips, 'clip')}, such as "
            f"{found[0][1]}, over 80% of the energy lies above {rate / 2000:g} kHz, and is lost in "
            "resampling to this encoder's sample rate. If that sound matters, slow the audio "
            "down, or use an encoder with a higher rate."
        )

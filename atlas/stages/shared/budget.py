"""A sample of the test clips, for the analyses that run the encoder on each many times."""

from collections.abc import Callable, Hashable, Sequence

from atlas.corpora.clips import Clip
from atlas.corpora.sampling import interleaved
from atlas.files import fingerprint
from atlas.report.rows import groups


def sample_clips(clips: Sequence[Clip], count: int, seed: int) -> list[int]:
    """Return the places of `count` clips, with each label and its groups in proportion.

    Labelled clips come first. Where labels are few, even the rarest gets a clip. The draws are
    hashes, so every encoder gets the same clips, and a higher count keeps nearly all of them.
    """

    def draw(*key: object) -> float:
        return int(fingerprint([seed, *key])[:8], 16) / 16**8

    def spread(places: list[int], key: Callable[[Clip], Hashable]) -> list[int]:
        parts = groups(places, lambda place: key(clips[place]))
        return interleaved(parts, {own: draw(own) for own in parts}, {})

    places = sorted(range(len(clips)), key=lambda n: draw(clips[n].sha256))
    places = spread(places, lambda clip: (clip.label, clip.group))
    places = spread(places, lambda clip: clip.label)
    firsts = {clips[n].label: n for n in reversed(places)}
    sure = set(firsts.values()) if 2 * len(firsts) <= count else set()
    places.sort(key=lambda n: (not clips[n].label, n not in sure))
    return sorted(places[:count])

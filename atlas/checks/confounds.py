"""Labels that can be told from a plain fact about the clips, without hearing them."""

from collections.abc import Iterator, Sequence

from atlas.checks import Caveat, check, counted
from atlas.record import Confound, Record

MOST = 0.8  # of the chosen layer's lead over chance
# A lead is clear at this many times the distance to its interval's end. That is about three
# standard errors, since up to five scores are tried.
CLEAR = 1.5
REMEDIES = {
    "length": "Crop the clips to one length, with --max-seconds",
    "level": "Bring the clips to one level",
    "sample rate": "Resample all clips to the lowest rate",
    "codec": "Take each label's clips from the same mix of sources",
}
OTHERWISE = "Take each label's clips from the same mix of sources"


def confound_warnings(record: Record) -> list[Caveat]:
    return [*score_explained(record), *labels_follow_facts(record)]


@check("grave")
def score_explained(record: Record) -> Iterator[str]:
    """Length, level, sample rate or codec scores nearly as well as the layer."""
    if (found := _culprits(record)) and _layer_leads(record, found[0]):
        yield f"{_seen(record, found)}, so that score may say nothing of the sound. {_mend(found)}"


@check("caution")
def labels_follow_facts(record: Record) -> Iterator[str]:
    """A confound clearly beats chance, and the layer does not.

    The layer has no lead to explain, but another encoder's could come from this.
    """
    if (found := _culprits(record)) and not _layer_leads(record, found[0]):
        yield f"{_seen(record, found)}, so the labels can be told without the sound. {_mend(found)}"


def _culprits(record: Record) -> list[Confound]:
    """Return the facts that explain the score alone, the best first, or else all together."""
    if (score := record.score) is None:
        return []
    sign = 1 if record.higher_is_better else -1

    def explains(one: Confound) -> bool:
        lead, margin = (
            sign * (one.score - one.chance),
            max(sign * (one.score - end) for end in one.interval),
        )
        return lead > max(CLEAR * margin, 0) and lead >= MOST * sign * (score - one.chance)

    found = sorted(filter(explains, record.confounds), key=lambda one: -sign * one.score)
    return [one for one in found if one.name in REMEDIES] or found


def _layer_leads(record: Record, culprit: Confound) -> bool:
    sign = 1 if record.higher_is_better else -1
    return all(sign * (end - culprit.chance) > 0 for end in record.score_interval or ())


def _seen(record: Record, found: Sequence[Confound]) -> str:
    best, *others = found
    if best.name in REMEDIES:
        also = ", ".join(f"{one.name} alone {one.score:z.2f}" for one in others)
        facts = f"Clip {best.name} alone scores {best.score:z.2f}" + f" ({also})" * bool(also)
    else:
        names = " and ".join(one.name for one in record.confounds if one is not best)
        facts = f"Clip {names} together score {best.score:z.2f}"
    return (
        f"{facts} on the {counted(record.scored_clips, 'test clip')}, where chance is "
        f"{best.chance:z.2f} and the chosen layer scores {record.score:z.2f}"
    )


def _mend(found: Sequence[Confound]) -> str:
    return (
        f"{REMEDIES.get(found[0].name, OTHERWISE)}, unless new audio will differ in the same way."
    )

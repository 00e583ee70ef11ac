"""Reasons to trust a probe's scores less than a record says."""

from collections.abc import Iterator, Sequence

from atlas.checks import check, counted
from atlas.errors import examples

FEW_HELD_OUT = 30  # clips
FEW_TEST_GROUPS = 8
SMALL_CLASS = 4  # test clips


@check("grave")
def no_better_than_chance(score: float, chance: float, limit: float, clips: int) -> Iterator[str]:
    """The test score does not beat shuffled labels.

    chance, limit: the mean score against shuffled labels, and the most that luck explains.
    """
    if score <= limit + 1e-9:
        yield (
            f"The chosen layer scores {score:z.2f} on {counted(clips, 'test clip')}, where "
            f"shuffled labels score {chance:z.2f}, and up to {limit:z.2f} by luck. It may hold "
            "nothing of these labels. Check the labels, or add test clips from more groups."
        )


@check("caution")
def no_better_than_baseline(
    score: float, constant: float, name: str, clips: int, advice: str
) -> Iterator[str]:
    """The test score does not beat a constant answer."""
    if score <= constant + 1e-9:
        yield (
            f"{name} scores {constant:z.2f} on test ({counted(clips, 'clip')}), and the chosen "
            f"layer is no better. {advice}"
        )


@check("caution")
def no_test_clips(clips: int) -> Iterator[str]:
    """No test clip has a label."""
    if not clips:
        yield (
            "No labelled clip is in the test split, so there is no test score or gain. Label some "
            "test clips."
        )


@check("caution")
def few_test_clips(clips: int) -> Iterator[str]:
    """Under 30 test clips have a label."""
    if 0 < clips < FEW_HELD_OUT:
        yield (
            f"The test split has too few labelled clips ({clips}), so its scores are rough. Quote "
            "them with their intervals, or add clips."
        )


@check("caution")
def one_test_group(clips: int, groups: int) -> Iterator[str]:
    """All test clips are of one group."""
    if groups == 1 < clips:
        yield (
            f"All {counted(clips, 'test clip')} come from one group. The intervals are over "
            "clips, and say nothing of other groups. Hold out more groups."
        )


@check("note")
def few_test_groups(clips: int, groups: int) -> Iterator[str]:
    """Test has only 2 to 7 groups."""
    if 1 < groups < min(FEW_TEST_GROUPS, clips):
        yield (
            f"The {counted(clips, 'test clip')} come from only {groups} groups, so the intervals "
            "are wide. More groups would narrow them, as would 'protocol: folds'."
        )


@check("caution")
def small_test_classes(metric: str, clips: int, classes: int) -> Iterator[str]:
    """Macro-F1 rests on under 4 test clips a class.

    clips: in one test fold.
    """
    if metric == "macro_f1" and 0 < clips < SMALL_CLASS * classes:
        yield (
            f"Macro-F1 is taken on {counted(clips, 'test clip')} of {counted(classes, 'class')}. "
            "With so few clips a class it tends to be lower than on a large test set. Compare it "
            "only with scores on as many clips a class, or use accuracy."
        )


@check("caution")
def classes_not_in_test(classes: Sequence[str]) -> Iterator[str]:
    """A class has no test clip."""
    if classes:
        yield (
            f"No test clip has the class {examples(map(repr, classes))}, so the score does not "
            f"show how well {counted(len(classes), 'class')} would be found. Add such clips."
        )


@check("caution")
def few_validation_clips(clips: int) -> Iterator[str]:
    """Layers were compared on under 30 clips."""
    if 0 < clips < FEW_HELD_OUT:
        yield (
            f"Layers were compared on only {counted(clips, 'validation clip')}, so another layer "
            "may be better. Label more clips."
        )


@check("caution")
def one_label_per_class(train_clips: int, classes: int) -> Iterator[str]:
    """Train has only one label of each class."""
    if train_clips == classes:
        yield (
            f"One label per class ({counted(train_clips, 'train clip')}) shows nothing of what "
            "clips of a class share, so the choice is little better than a guess. Label a few "
            "more clips of each class."
        )


@check("caution")
def probe_not_converged(layers: Sequence[int]) -> Iterator[str]:
    """A probe did not converge."""
    if layers:
        stalled = examples(map(str, layers))
        yield f"The probe did not converge at layer {stalled}. Try a smaller probe.c."


@check("grave")
def chosen_on_test(clips: int) -> Iterator[str]:
    """The same clips chose the layer and scored it."""
    yield (
        f"Under protocol 'paper' the {counted(clips, 'held-out clip')} both choose the layer and "
        "score it, which flatters the result. Use it to compare with the papers, not to estimate "
        "a score on new audio."
    )


@check("caution")
def protocol_not_used(protocol: str, cause: str) -> Iterator[str]:
    """The protocol could not apply, so `holdout` was used."""
    yield (
        f"Protocol '{protocol}' does not apply ({cause}), so 'holdout' was used. Mend that, or "
        "report the scores as those of one split."
    )


@check("grave")
def groups_in_two_folds(groups: int, clips: int) -> Iterator[str]:
    """A group is in several folds."""
    if groups:
        yield (
            f"Groups or recordings in more than one fold can inflate scores: {groups}, with "
            f"{counted(clips, 'clip')}. Give each group one fold."
        )


@check("note")
def clips_without_fold(clips: int) -> Iterator[str]:
    """Labelled clips without a fold are never scored."""
    if clips:
        yield (
            f"Labelled clips without a fold are in train for every fold: {clips}. Give them a "
            "fold to have them scored."
        )


@check("note")
def exported_under_other_protocol(protocol: str | None, clips: int, groups: int) -> Iterator[str]:
    """The record's scores are not those of the exported probe."""
    if protocol and clips:
        few = f" Those are of only {groups} groups, so the intervals are wide."
        yield (
            f"The record was made with 'protocol: {protocol}', and its scores are not those of "
            f"this probe. Quote those here, which are its own on {counted(clips, 'test clip')}."
            + few
            * (1 < groups < min(FEW_TEST_GROUPS, clips))
        )


@check("note")
def not_tuned(cause: str) -> Iterator[str]:
    """`--tune` could not apply."""
    yield f"No head was tuned, because {cause}."

"""Run the checks of scores on a cell's results."""

from collections.abc import Iterator

import numpy as np

from atlas.checks import Caveat
from atlas.checks import scores as checks
from atlas.checks.picks import picked_clips_scored
from atlas.corpora.listing import SPLITS
from atlas.stages.clips import CorpusResult
from atlas.stages.probes import ProbesResult
from atlas.stages.selection import SelectionResult
from atlas.tasks import TASKS


def probe_warnings(
    corpus: CorpusResult, probes: ProbesResult, selection: SelectionResult
) -> Iterator[Caveat]:
    if not probes.rounds:
        return
    test, classes = probes.test, len(corpus.classes)
    yield from checks.no_test_clips(test.clips if test else corpus.splits["test"].labelled)
    if test:
        scored = {"folds": SPLITS, "paper": SPLITS[1:]}.get(probes.settings.protocol, ["test"])
        yield from picked_clips_scored(sum(corpus.picked.get(split, 0) for split in scored))
        yield from _against_chance(corpus, probes, selection, test.clips)
        yield from checks.few_test_clips(test.clips)
        yield from checks.one_test_group(test.clips, test.units)
        yield from checks.few_test_groups(test.clips, test.units)
        absent = corpus.classes_not_in_test if probes.settings.protocol == "holdout" else []
        in_a_fold = test.clips // len(probes.rounds)
        yield from checks.small_test_classes(probes.metric, in_a_fold, classes - len(absent))
        yield from checks.classes_not_in_test(absent)
    yield from checks.few_validation_clips(probes.validation.clips if probes.validation else 0)
    yield from checks.one_label_per_class(corpus.splits["train"].labelled, classes)
    yield from checks.probe_not_converged(probes.unconverged)


def _against_chance(
    corpus: CorpusResult, probes: ProbesResult, selection: SelectionResult, clips: int
) -> Iterator[Caveat]:
    task, outcome = TASKS[corpus.task], selection.outcome
    if not (outcome and task.metric(probes.metric).higher_is_better):
        return
    if luck := probes.guessing:
        chance, limit = np.array([luck.scores, luck.limits])[:, selection.layers_by_round].mean(1)
        yield from checks.no_better_than_chance(outcome.score, chance, limit, clips)
    if (constant := probes.constant_score) is not None:
        yield from checks.no_better_than_baseline(
            outcome.score, constant, task.baseline, clips, task.if_no_better
        )

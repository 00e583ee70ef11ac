"""A richer head than the plain probe, chosen on validation, and what it gains on test."""

from collections.abc import Sequence

import numpy as np

from atlas.analyses.probes import Learner, steady_fits
from atlas.analyses.protocols import Labels, Outcome
from atlas.analyses.readout import Readout
from atlas.analyses.tuning import FEWEST_TO_TUNE, Candidate, Choice, Tuner
from atlas.checks.scores import not_tuned
from atlas.record import Tuned
from atlas.results import Made, Result, Warned
from atlas.stages.probes import ProbesResult
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.calling import Job
from atlas.stages.shared.cells import Cell


class TuningResult(Result, Made, Warned):
    tuned: Tuned | None  # without it, a warning says why


def tuning(cell: Cell, probes: ProbesResult, selection: SelectionResult, job: Job) -> TuningResult:
    how, scorer = probes.settings, cell.scorer(probes.settings)
    design = scorer.design

    def refused(cause: str) -> TuningResult:
        return TuningResult(tuned=None, **Warned.of(not_tuned(cause)), **probes.made())

    if not (plain_learner := cell.task.learner(cell.metric, how.c)):
        return refused(f"the head of the task '{cell.task.name}' reads frames")
    if not len(design.main.labelled("train")):
        return refused("no clip in train has a label")

    def learner(c: float) -> Learner:
        return cell.task.learner(cell.metric, c) or plain_learner

    def tuner(labels: Labels) -> Tuner:
        return Tuner(cell.statistic, learner, labels, how.folds, how.seed, job.threads)

    def choose(labels: Labels, layer: int, scores: Sequence[float] | None) -> Choice | None:
        # Under protocol 'paper', the layers' validation scores are of the test clips.
        known = scores if scores and design.protocol != "paper" else len(cell.store.layers)
        return tuner(labels).choose(layer, how.c, known)

    progress, steps = job.progress(f"Tuning {job.title}"), len(design.rounds) + 1
    progress(0, steps)
    answers, plain_answers = [], np.array(probes.predictions)
    with steady_fits():
        layer = selection.selected_layer
        by_layer = probes.validation.scores if probes.validation else None
        if not (main := choose(design.main, layer, by_layer)):
            progress(steps, steps)
            return refused(f"it needs {FEWEST_TO_TUNE} labelled clips to validate on")
        rounds = zip(design.rounds.values(), selection.layers_by_round, probes.rounds, strict=True)
        changed = []  # whether each round left its plain probe
        for done, (labels, own, scored) in enumerate(rounds if probes.test else (), 1):
            progress(done, steps)
            choice = main if labels is design.main else choose(labels, own, scored.validation)
            plain = Candidate(Readout((own,)), how.c)
            chosen = choice.candidate if choice else plain
            changed.append(chosen != plain)
            pair = labels.labelled("train"), labels.labelled("test")
            joined = chosen.readout.join(cell.statistic)
            answers.append(tuner(labels).answers(joined, chosen.c, [pair]))
    progress(steps, steps)
    outcome = None
    if answers:
        reference = scorer.follow(plain_answers, selection.layers_by_round)
        tested = np.concatenate(answers) if any(changed) else reference
        (outcome,) = scorer.outcomes([tested], reference)
    readout, c = main.candidate.readout, None if plain_learner.own_penalty else main.candidate.c
    is_plain = main.candidate == Candidate(Readout((layer,)), how.c)
    what = None if is_plain else readout.words + (f", with C = {c:g}" if c else "")
    tuned = Tuned(
        text=_text(what, outcome, cell.metric.title, design.protocol == "folds"),
        score=outcome.score if outcome else None,
        score_interval=[outcome.score_low, outcome.score_high] if outcome else None,
        gain=outcome.gain if outcome else None,
        gain_interval=[outcome.gain_low, outcome.gain_high] if outcome else None,
        plain=is_plain,
        layers=[*readout.layers],
        statistics=[*readout.statistics],
        c=c,
        validation_score=main.score,
        plain_validation_score=main.plain_score,
    )
    return TuningResult(tuned=tuned, warnings=[], **probes.made())


def _text(what: str | None, outcome: Outcome | None, title: str, by_folds: bool) -> str:
    text = "Tuning kept the plain probe, since validation gave no reason to leave it."
    if what:
        text = f"Tuning chose {what}."
    if not (outcome and (what or by_folds)):
        return text
    lead = "With each fold's own choice, the tuned" if by_folds else "Its test"
    noise = ", which is within the noise" * (outcome.gain_low <= 0 <= outcome.gain_high)
    return (
        f"{text} {lead} {title} is {outcome.score:z.2f} ({outcome.score_low:z.2f} to "
        f"{outcome.score_high:z.2f}). The gain over the plain probe is {outcome.gain:+z.3f} "
        f"({outcome.gain_low:+z.3f} to {outcome.gain_high:+z.3f}){noise}."
    )

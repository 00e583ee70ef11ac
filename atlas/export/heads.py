"""What an export adds to a head of pooled vectors, and the card's words for that."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from atlas.analyses.calibration import FEWEST_CLIPS, calibration_error, temperature_of
from atlas.analyses.large import in_blocks, joined
from atlas.analyses.novelty import RARE, Novelty, fit_novelty
from atlas.analyses.probes import cross_validation, predict_rows, steady_fits
from atlas.analyses.readout import Readout
from atlas.analyses.scores import score_layers
from atlas.export.manifest import NOVELTY, Calibration, Manifest, TunedHead, TunedScores, Unfamiliar
from atlas.export.results import Run
from atlas.tasks.head import PooledHead


def calibration_of(run: Run, readout: Readout, c: float | None = None) -> Calibration | None:
    """Return None if the run has no probe with probabilities."""
    if not ((learner := run.learner()) and learner.forecasts):
        return None
    probe, labels = run.probe(readout, c), run.cell.labels
    test, temperature = labels.labelled("test"), temperature_of(probe)
    error = before = None
    if len(test):
        vectors = readout.join(run.cell.statistic)[test].astype(np.float64)
        found = (learner.forecasts(probe, vectors, labels.truth[test], t) for t in (temperature, 1))
        error, before = (calibration_error(*forecasts) for forecasts in found)
    return Calibration(
        temperature=temperature, test_clips=len(test), error=error, error_before=before
    )


def tuned_head(run: Run) -> tuple[PooledHead, TunedHead] | None:
    """Return the head that tuning chose, unless that is the plain probe."""
    cell, tuned, how = run.cell, run.record.tuned, run.record.settings
    if not tuned or tuned.plain:
        return None
    readout, plain, labels = tuned.readout, Readout((run.record.selected_layer,)), cell.labels
    scores = None
    if len(test := labels.labelled("test")):
        answers = [
            predict_rows(run.probe(own, c), own.join(cell.statistic), test)
            for own, c in ((readout, tuned.c), (plain, None))
        ]
        tested = labels.truth[test], np.array(answers), labels.units[test]
        found = score_layers(*tested, cell.metric.measure, how.resamples, how.seed)
        run.check_score("the tuned head", tuned.score, found.scores[0])
        scores = TunedScores(
            test_score=found.scores[0],
            test_interval=found.intervals[0],
            gain=found.scores[0] - found.scores[1],
            gain_interval=found.differences[0][1],
        )
    head = cell.task.head_type().from_pipeline(run.probe(readout, tuned.c), labels.names)
    assert isinstance(head, PooledHead)
    chosen = tuned.model_dump(include={"layers", "statistics", "c"})
    calibration = calibration_of(run, readout, tuned.c)
    return head, TunedHead(**chosen, scores=scores, calibration=calibration)


def novelty_of(run: Run, layer: int) -> tuple[Novelty, Unfamiliar] | None:
    """It is of the clips that the head was fitted on, so a train clip without a label is new."""
    if not run.learner():
        return None
    labels, how, vectors = run.cell.labels, run.record.settings, run.cell.layer(layer)
    train, validation, test = map(labels.labelled, ("train", "validation", "test"))
    pairs = [(train, validation)] if len(validation) else []
    if len(validation) < 1 / RARE:
        pairs += cross_validation(labels, how.folds, how.seed)[0]
    with steady_fits():
        if not (novelty := fit_novelty(vectors, train, pairs)):
            return None
    marked = np.count_nonzero(joined(novelty, in_blocks(vectors)[test]) > 1)
    return novelty, Unfamiliar(marked=int(marked), test_clips=len(test))


def save_novelty(novelty: Novelty, folder: Path) -> None:
    (folder / NOVELTY).write_bytes(save(vars(novelty)))


def load_novelty(folder: Path, export: Manifest) -> Novelty | None:
    return Novelty(**load_file(folder / NOVELTY)) if export.unfamiliar else None


def novelty_sentences(export: Manifest) -> Iterator[str]:
    if not (found := export.unfamiliar):
        return
    yield (
        "The head answers for any sound, and can look sure of one that is nothing like its train "
        "clips. `audio-atlas embed` marks such a clip as `unfamiliar`. That is one whose "
        f"`norm((vector - mean) @ whitening)` is above 1, with the arrays of `{NOVELTY}`."
    )
    if found.test_clips:
        yield f"It marks {found.marked} of the {found.test_clips} test clips."


def tuned_sentences(export: Manifest, title: str) -> Iterator[str]:
    """title: the metric's."""
    if not (tuned := export.tuned):
        return
    yield f"The answers come from a tuned head, which reads {tuned.readout.words}."
    if scores := tuned.scores:
        (low, high), (least, most) = scores.test_interval, scores.gain_interval
        yield (
            f"Its {title} is {scores.test_score:.3f} ({low:.3f} to {high:.3f}), a gain over that "
            f"probe of {scores.gain:+z.3f} ({least:+z.3f} to {most:+z.3f})."
        )


def calibration_sentences(export: Manifest) -> Iterator[str]:
    """Of the head that gives the answers."""
    if not (found := (export.tuned or export).calibration):
        return
    if calibrated := found.temperature != 1:
        yield (
            f"Probabilities are calibrated by a temperature of {found.temperature:.2f}, which was "
            "chosen without the test clips, and is folded into `weight` and `bias`."
        )
    else:
        yield (
            f"Probabilities are not calibrated, since that needs {FEWEST_CLIPS} labelled clips to "
            "validate on."
        )
    if found.error is not None:
        before = f", and was {found.error_before:.3f} before calibration" if calibrated else ""
        yield (
            f"The calibration error on {found.test_clips} test clips is {found.error:.3f}{before}. "
            "That is the mean gap between a probability and how often it came true, over ten "
            "bins. With few clips, chance alone makes it several hundredths."
        )

"""From a cell's metric files to its record."""

from collections.abc import Sequence

from atlas.analyses.scores import Scores
from atlas.audit_record import DigestResult
from atlas.checks.confounds import confound_warnings
from atlas.record import (
    BY_DEPTH,
    ENOUGH_TO_COMPARE,
    WITHOUT_LABELS,
    Fold,
    Layer,
    Record,
    RecordSettings,
    Sample,
    rivals,
)
from atlas.report.study import CellResults
from atlas.results import Analysis, HeadScores, Skipped, Warned
from atlas.sentence import of_sample
from atlas.stages.clips import CorpusResult
from atlas.stages.geometry import GeometryResult
from atlas.stages.probes import ProbesResult
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.probe_warnings import probe_warnings
from atlas.stages.tuning import TuningResult
from atlas.tasks import TASKS


def record(
    encoder: str,
    dataset: str,
    corpus: CorpusResult,
    geometry: GeometryResult,
    probes: ProbesResult,
    selection: SelectionResult,
    scores: HeadScores | Skipped | None = None,
    digest: DigestResult | None = None,
    analyses: Sequence[Analysis] = (),
    tuning: TuningResult | None = None,
) -> Record:
    task, layer, outcome = TASKS[corpus.task], selection.selected_layer, selection.outcome
    validation, test = probes.validation, probes.test
    layers = [
        Layer(
            layer=n,
            participation_ratio=geometry.participation_ratio[n],
            isotropy=geometry.isotropy[n],
            concentration=geometry.concentration[n],
            geometry_score=geometry.geometry_score[n],
            evidence=selection.evidence[n] if selection.evidence else None,
            validation_score=validation.scores[n] if validation else None,
            validation_interval=validation.intervals[n] if validation else None,
            test_score=test.scores[n] if test else None,
            test_interval=test.intervals[n] if test else None,
        )
        for n in range(len(geometry.isotropy))
    ]
    # These lists invite a choice, so they come from validation too.
    as_good, better = _rivals(validation, layer)
    parts = (corpus.settings, geometry.settings, probes.settings, selection.settings)
    settings = {key: value for part in parts for key, value in part.as_dict().items()}
    plain = Record(
        summary="",
        encoder=encoder,
        dataset=dataset,
        task=task.name,
        metric=probes.metric,
        higher_is_better=task.metric(probes.metric).higher_is_better,
        selected_layer=layer,
        final_layer=layers[-1].layer,
        method=selection.method,
        proposal=selection.method in WITHOUT_LABELS,
        proposal_basis=selection.basis,
        protocol=probes.settings.protocol,
        score=outcome.score if outcome else None,
        score_interval=[outcome.score_low, outcome.score_high] if outcome else None,
        gain=outcome.gain if outcome else None,
        gain_interval=[outcome.gain_low, outcome.gain_high] if outcome else None,
        folds=_folds(probes, selection) if probes.settings.protocol == "folds" else None,
        as_good_layers=as_good,
        better_layers=better,
        validated_by=probes.validated_by,
        clips=corpus.clips,
        splits=corpus.splits,
        scored_clips=test.clips if test else 0,
        confounds=probes.confounds,
        label_curve=selection.label_curve,
        **Warned.of([*probes.caveats, *corpus.caveats, *probe_warnings(corpus, probes, selection)]),
        selectors=selection.picks,
        layers=layers,
        checkpoint=selection.checkpoint,
        settings=RecordSettings(**settings),
        agreement=probes.agreement,
        audit=digest.audit if digest else None,
    )
    if selection.details:
        plain = task.record_type(**plain.as_dict(), **selection.details)
    whole = task.extended(plain.warned(*confound_warnings(plain)), scores)
    if corpus.sample:
        whole = whole.replace(sample=_judged(corpus.sample, whole, validation))
    whole = whole.warned(*digest.caveats if digest else ())
    if tuning:
        whole = whole.replace(tuned=tuning.tuned).warned(*tuning.caveats)
    if digest:
        from atlas.conclusions import conclude  # it imports the audit's stages, which is slow

        whole = whole.replace(findings=conclude(CellResults(whole, (), analyses)))
    summary = of_sample(whole, task.summary(whole))
    summary += f" {whole.tuned.text}" if whole.tuned else ""
    return whole.replace(summary=" Warning: ".join([summary, *whole.warnings[:1]]))


def _judged(sample: Sample, record: Record, validation: Scores | None) -> Sample:
    """The layer is settled if it rests on no audio, or leads every other beyond the noise."""
    gains_labels = sample.labelled_left_out and record.settings.method == "auto"
    if record.method in BY_DEPTH and not gains_labels:
        return sample.replace(layer_could_change=False, most_to_gain=None)
    unsettled = bool(record.as_good_layers or record.better_layers)
    untried = any(layer.validation_score is None for layer in record.layers)
    if record.proposal or record.as_good_layers is None or (untried and not unsettled):
        return sample.replace(layer_could_change=None, most_to_gain=None)
    leads = validation.differences[record.selected_layer] if validation else []
    most = max((max(0.0, -low) for low, _ in leads), default=None)
    return sample.replace(layer_could_change=unsettled, most_to_gain=most)


def _folds(probes: ProbesResult, selection: SelectionResult) -> list[Fold]:
    return [
        Fold(fold=one.fold, selected_layer=layer, score=one.test[layer], final_score=one.test[-1])
        for one, layer in zip(probes.rounds, selection.layers_by_round, strict=True)
        if one.test
    ]


def _rivals(validation: Scores | None, layer: int) -> tuple[list[int] | None, list[int] | None]:
    if not validation or validation.clips < ENOUGH_TO_COMPARE:
        return None, None
    return rivals(layer, enumerate(validation.differences[layer]))

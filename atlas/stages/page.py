"""From a cell's own files to its pages.

No comparison across the grid is read, not even through the record, so that a new encoder or
dataset leaves these pages as they are.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain

import numpy as np

from atlas.corpora.clips import Clip, read_clips
from atlas.files import Files, Json, StrPath, publish
from atlas.report.charts import Chart
from atlas.report.charts.choice import choice_charts, record_picks
from atlas.report.details import details
from atlas.report.moments import feature_cards
from atlas.report.pages import write_page
from atlas.report.pages.advice import export_command
from atlas.report.pages.brief import cost_line
from atlas.report.rows import groups
from atlas.report.study import CellResults
from atlas.results import Analysis, HeadScores, Skipped
from atlas.stages.catalogue import CatalogueResult
from atlas.stages.clips import CorpusResult
from atlas.stages.cost import CostResult
from atlas.stages.digest import digest
from atlas.stages.frame_features import FrameFeaturesResult
from atlas.stages.geometry import GeometryResult
from atlas.stages.probes import ProbesResult
from atlas.stages.record import record
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.answers import Answers
from atlas.stages.timeline import TimelineResult
from atlas.stages.tuning import TuningResult
from atlas.tasks import TASKS

ROOT = "../../../"


def page(
    encoder: str,
    dataset: str,
    out: StrPath,
    clips: StrPath,
    corpus: CorpusResult,
    geometry: GeometryResult,
    probes: ProbesResult,
    selection: SelectionResult,
    cost: CostResult,
    scores: HeadScores | Skipped | None,
    answers: Files,
    analyses: list[Analysis],
    by_layer: list[Analysis],
    timeline: TimelineResult | None = None,
    tuning: TuningResult | None = None,
) -> None:
    """The lists are empty for a cell with no heads of its task's own, or no audit."""
    audit = digest(encoder, dataset, clips, probes, selection, cost, analyses) if analyses else None
    every = [*by_layer, *analyses]
    decided = record(
        encoder, dataset, corpus, geometry, probes, selection, scores, audit, every, tuning
    )
    cell = CellResults.of(decided, cost, every)
    answered = Answers(clips, probes, selection) if probes.test else None
    sections = {"The choice": [*_choice(cell, answered)], Analysis.SECTION: []}
    results, catalogue = cell.every(Analysis), cell.find(CatalogueResult)
    for first, *_ in groups(results, type).values():
        sections.setdefault(first.SECTION, []).extend(first.charts(cell))
    for layer in (one.layer for one in catalogue.layers) if catalogue else ():
        own = (one.layer_charts(cell, layer) for one in results if one.is_of(layer))
        sections[f"Layer {layer}"] = list(chain.from_iterable(own))
    framed = cell.find(FrameFeaturesResult)
    known = {clip.clip_id: clip for clip in read_clips(clips)} if catalogue or framed else {}
    with publish(out) as draft:
        write = partial(write_page, root=ROOT, record=decided, framed=framed)
        write(
            draft / "index.html",
            "cell.html",
            command=export_command(decided),
            cost=cost_line(cell),
            details=[*details(decided)],
            sections=sections,
            tested=answered.clips if answered else [],
            answers=TASKS[decided.task].answer_table(decided, scores, answers),
            timeline=timeline and timeline.views,
            browser=bool(catalogue),
        )
        if catalogue:
            write(draft / "features.html", "features.html", data=_browser_data(catalogue, known))
        if framed:
            write(draft / "moments.html", "moments.html", cards=feature_cards(framed, known))


def _choice(cell: CellResults, answered: Answers | None) -> Iterator[Chart]:
    picks = record_picks(cell.record)
    if answered and cell.record.folds:  # the record's picks have seen clips that the folds test
        selection, scorer, predictions = answered.selection, answered.scorer, answered.predictions
        by_round = {name: [own.picks[name] for own in selection.rounds] for name in selection.picks}
        layers = {name: np.array(own) for name, own in by_round.items() if None not in own}
        answers = [scorer.follow(predictions, own.tolist()) for own in layers.values()]
        outcomes = zip(layers, scorer.outcomes(answers, predictions[-1]), strict=True)
        picks = [(name, one.score, one.score_low, one.score_high) for name, one in outcomes]
    yield from choice_charts(cell, picks)
    yield from answered.charts(cell.record) if answered else ()


def _browser_data(catalogue: CatalogueResult, known: Mapping[str, Clip]) -> Json:
    """Each clip is listed once, and features give its place in that list."""
    places: dict[str, int] = {}
    layers = []
    for layer in catalogue.layers:
        features = [
            feature.model_dump(exclude={"entropy_chance"})
            | {"top_clips": [places.setdefault(clip, len(places)) for clip in feature.top_clips]}
            for feature in layer.features
        ]
        layers.append(vars(layer) | {"features": features})
    listed = [[c.clip_id, c.label or c.transcript, c.split] for c in map(known.__getitem__, places)]
    return {"classes": catalogue.classes, "layers": layers, "clips": listed}

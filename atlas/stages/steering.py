"""Whether a class-difference vector at a layer moves the last layer's answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.steering import Steered, judge_trials, plan_trials
from atlas.config import SteeringConfig
from atlas.corpora.clips import Clip
from atlas.files import fingerprint
from atlas.report.charts import Chart, Plot, controlled
from atlas.report.rows import sample_words
from atlas.report.study import CellResults
from atlas.results import LAYER, Columns, LayerAnalysis, NotApplicable
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.budget import sample_clips
from atlas.stages.shared.extraction import Extraction
from atlas.stages.shared.probed import ProbedCell
from atlas.stores.work import digest, shared_work


class SteeringResult(LayerAnalysis):
    steering: list[Steered]

    TABLES = (Columns("steering", Steered, f"{LAYER} strength clips test_clips * protocol"),)

    @property
    def sampled(self) -> str:
        return sample_words(self.steering[0].clips, self.steering[0].test_clips)

    def near_one(self) -> Steered:
        """Take the strength nearest to 1. The best one would be a choice made on test."""
        return min(self.steering[1:], key=lambda row: abs(row.strength - 1))

    def layer_charts(self, cell: CellResults, layer: int) -> Iterator[Chart]:
        rows, final = self.steering, layer == cell.record.final_layer
        hits = [
            (r.strength, r.hit_rate, r.hit_rate_low, r.hit_rate_high, r.hit_rate_chance)
            for r in rows
        ]
        collateral = [(row.strength, row.collateral, row.collateral_chance) for row in rows]
        yield Plot(
            "lines",
            f"Steering, layer {layer}",
            f"Clips are pushed towards another class{self.sampled}. Hits count only above the "
            "control, and collateral is the price."
            + (" No block follows the final layer, so hits come easily." if final else ""),
            "strength",
            "share of clips",
            [
                *controlled("hits", 0, hits, "shuffled labels"),
                *controlled("collateral", 1, collateral, "shuffled labels"),
            ],
        )


def steering(
    cell: ProbedCell,
    extraction: Extraction,
    layer: str,
    selection: SelectionResult,
    sweep: SteeringConfig,
    version: int,
) -> SteeringResult:
    number, strengths = selection.resolve(layer), sweep.strengths
    cell.need_scores()
    if not strengths:
        raise NotApplicable("The config lists no steering strengths.")
    x, classes, fitted = cell.layer(number), cell.classes, cell.fitted
    rows, final = cell.sample(cell.tested, sweep.most), cell.store.layers[-1]
    trials = plan_trials(x[fitted], classes[fitted], classes[rows], cell.seed)
    # The final layer needs no encoder, and so no budget. The budget picks among planned trials,
    # so a clip's trial and its cached work do not depend on it.
    max_clips = sweep.most if number == final else sweep.budget(len(cell.clips), cell.protocol)
    kept = sample_clips([cell.clips[row] for row in rows], max_clips, cell.seed)
    rows, trials = rows[kept], trials.of(kept)
    offsets = trials.offsets(strengths)
    if number == final:  # no block is left, and the mean of the frames moves by the offset
        steered = x[rows, None] + offsets
    else:
        chosen = [cell.clips[row] for row in rows]
        steered = _through_the_blocks(cell, extraction, chosen, number, offsets, version)
    predicted = cell.probe(cell.layer(final)).predict(steered)
    found = judge_trials(trials, strengths, predicted, cell.labels.units[rows])
    return SteeringResult(
        layer=number,
        steering=[replace(row, test_clips=len(cell.tested)) for row in found],
        **cell.made(strengths=strengths, max_clips=max_clips),
    )


def _through_the_blocks(
    cell: ProbedCell,
    extraction: Extraction,
    clips: Sequence[Clip],
    layer: int,
    offsets: NDArray,
    version: int,
) -> NDArray[np.float32]:
    """Return the last layer's (clips, edits, width) vectors."""
    from atlas.corpora.reading import reading_order
    from atlas.encoders.steering import steer  # the last layer needs no torch

    extractor, job = extraction.start(), extraction.job
    keys = [fingerprint([c.sha256, digest(edits)]) for c, edits in zip(clips, offsets, strict=True)]
    with shared_work(job.cache, {"steering": fingerprint(keys)}):
        how = {"layer": layer, "edits": offsets.shape[1], "method": version}
        cached = extractor.cache(keys, steering=how)
        cell.check_against(extractor.agreement)
        if todo := [row for row in reading_order(clips) if keys[row] not in cached]:
            missing = [clips[row] for row in todo]
            sources = extractor.sources(missing)
            vectors = steer(extractor.encoder, sources, layer, offsets[todo], job.batch_seconds)
            vectors = extractor.reported(missing, vectors, job.progress(f"Steering {job.title}"))
            cached.add(zip([keys[row] for row in todo], vectors, strict=True))
    return np.stack(list(cached.layers(keys)), axis=1)

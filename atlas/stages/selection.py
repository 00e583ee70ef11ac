"""Each selector's pick, and the layer to read."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from atlas.analyses.curve import label_curve
from atlas.analyses.geometry import Geometry, measure_geometry
from atlas.analyses.probes import fit_probe, steady_fits
from atlas.analyses.protocols import Labels, Outcome
from atlas.analyses.scores import plain_score
from atlas.analyses.selectors import HeldOutScore, Picks, Selection, default_method, run_selectors
from atlas.curve_record import LabelCurve
from atlas.errors import InputError
from atlas.files import Json
from atlas.results import HeadScores, Made, Model, NotApplicable, ProbeSettings, Result, Skipped
from atlas.stages.geometry import GeometryResult
from atlas.stages.probes import ProbesResult
from atlas.stages.shared.cells import Cell
from atlas.tasks.task import Answered

GEOMETRY_BASIS = "how widely each layer spreads this audio, which is the papers' rule"


class Choice(Model):
    method: str
    selected_layer: int


class RoundChoice(Choice):
    picks: Picks
    geometry_score: list[float]


class SelectionResult(Result, Made, Choice, Selection):
    rounds: list[RoundChoice]
    outcome: Outcome | None  # on test, of each round's own layer against the final one
    label_curve: LabelCurve | None = None
    basis: str | None = None  # what a proposal rests on
    details: Json = Field(default_factory=dict)  # the keys that the task adds to the record

    def resolve(self, asked: str) -> int:
        """Return the layer that a number or a role stands for."""
        picks = {name: layer for name, layer in self.picks.items() if layer is not None}
        return layer_for(asked, picks | {"selected": self.selected_layer})

    @property
    def layers_by_round(self) -> list[int]:
        return [one.selected_layer for one in self.rounds]


def selection(
    cell: Cell,
    geometry: GeometryResult,
    probes: ProbesResult,
    method: str,
    shots: int,
    seed: int,
    scores: HeadScores | Skipped | None = None,
    protocol: str = "holdout",
) -> SelectionResult:
    """protocol: the one that was asked for. Without labels, the probes' is always 'holdout'."""
    final, extracted = cell.store.layers[-1], cell.extracted
    prior = extracted.checkpoint.prior(final, extracted.settings.options)
    scorer = cell.scorer(probes.settings)
    design, held_out = scorer.design, held_out_score(cell, probes.settings)

    @steady_fits()
    def select(labels: Labels, shape: Geometry, validation: list[float] | None) -> Selection:
        train = labels.splits == "train"
        found = run_selectors(
            cell.train_layers(labels),
            labels.classes[train],
            labels.units[train],
            shape,
            validation,
            shots=shots,
            seed=seed,
            held_out_score=held_out,
            values=None if labels.values is None else labels.values[train],
        )
        found.picks["prior"] = prior.layer(final)
        return found

    shape: Geometry = geometry
    found = select(design.main, shape, probes.validation.scores if probes.validation else None)
    if isinstance(scores, HeadScores):
        found.picks["probe"] = scores.best_layer

    def choose(labels: Labels, picks: Picks, enough_labels: bool) -> Choice:
        validated = enough_labels and picks["probe"] is not None
        auto = default_method(labels, validated, cell.task.proposer, protocol)
        return _choose(picks, method, auto)

    choice = choose(design.main, found.picks, probes.enough_labels or scores is not None)
    rounds = []
    for labels, scored in zip(design.rounds.values(), probes.rounds, strict=False):
        picks = found.picks
        if design.protocol == "folds":
            shape = measure_geometry(cell.train_layers(labels), geometry.settings.concentration_k)
            picks = select(labels, shape, scored.validation).picks
        own = choose(labels, picks, scored.enough_labels)
        rounds.append(RoundChoice(**vars(own), picks=picks, geometry_score=shape.geometry_score))
    outcome = None
    more: Json = {}
    if probes.test:
        predictions = np.array(probes.predictions)
        layers = [one.selected_layer for one in rounds]
        followed = scorer.follow(predictions, layers)
        (outcome,) = scorer.outcomes([followed], predictions[-1])
        answers = followed, predictions[-1], probes.constant_score
        answered = Answered(cell.layer, design, probes.settings, layers, *answers)
        if details := cell.task.details(answered):
            more = {"details": details.as_dict()}
        learner = cell.task.learner(cell.metric, probes.settings.c)
        if learner and (curve := label_curve(cell.layer, layers, learner, scorer, followed)):
            more["label_curve"] = LabelCurve.of(curve, cell.metric.title)
    if basis := {"prior": prior.basis, "geometry": GEOMETRY_BASIS}.get(choice.method):
        more["basis"] = basis
    made = cell.extracted.made(protocol=design.protocol, method=method, shots=shots, seed=seed)
    return SelectionResult(
        **vars(choice), **vars(found), rounds=rounds, outcome=outcome, **more, **made
    )


def _choose(picks: Picks, method: str, default: str) -> Choice:
    used = default if method == "auto" else method
    if (layer := picks[used]) is None:
        raise InputError(
            f"selection.method is '{method}', which needs more class labels than the dataset has. "
            f"Set it to 'auto', which here means '{default}'."
        )
    return Choice(method=used, selected_layer=layer)


def held_out_score(cell: Cell, how: ProbeSettings) -> HeldOutScore | None:
    """Return how protocol 'paper' scores a few-shot probe. No other protocol may look."""
    if how.protocol != "paper":
        return None
    classes, held = cell.labels.classes, cell.design("paper").tested()[0]
    read, train = lru_cache(1)(cell.layer), np.flatnonzero(cell.train)

    def score(layer: int, rows: NDArray) -> float:
        probe = fit_probe(read(layer)[train[rows]], classes[train[rows]], how.c)
        predicted = probe.predict(read(layer)[held].astype(np.float64))
        return plain_score(classes[held], predicted, cell.metric.measure)

    return score


def layer_for(asked: str, roles: Mapping[str, int]) -> int:
    """Return the layer that a {layer} wildcard names, if the encoder has it."""
    layer = int(asked) if asked.isdecimal() else roles[asked]
    if layer > roles["final"]:
        raise NotApplicable(f"This encoder has no layer {layer}. Its last is {roles['final']}.")
    return layer

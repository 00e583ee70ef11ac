"""What corruption does to each layer's vectors, scores and features."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlas.analyses import robustness as measures
from atlas.analyses.corruptions import UNITS, Corruption
from atlas.analyses.probes import steady_fits
from atlas.analyses.scores import score
from atlas.files import Json, StrPath, read_json
from atlas.report.rows import mean
from atlas.stages.audit import resolve
from atlas.stages.audit.subject import Subject
from atlas.stages.depth import NotApplicable, made_from
from atlas.stores.activations import open_store
from atlas.stores.saes import load_sae, saved_seeds


class Corrupted:
    """The corrupted stores. `test` and `sample` are rows of the subject."""

    def __init__(self, folder: StrPath, subject: Subject) -> None:
        index = read_json(Path(folder, "index.json"))
        self.corruptions = [Corruption(**entry) for entry in index["corruptions"]]
        if not self.corruptions:
            raise NotApplicable("The config lists no corruptions.")
        self.stores = [open_store(Path(folder, f"{one.name}.zarr")) for one in self.corruptions]
        ids = [subject.clip_ids[row] for row in subject.order]
        places = {clip_id: place for place, clip_id in enumerate(self.stores[0].clip_ids)}
        self.places = np.array([places.get(clip_id, len(places)) for clip_id in ids])
        self.test, self.sample = (
            np.flatnonzero(np.isin(ids, index[k])) for k in ("test", "sample")
        )

    def versions(self, layer: int, rows: NDArray) -> Iterator[NDArray[np.float32]]:
        """Yield the rows under each corruption in turn."""
        return (store.layer(layer)[self.places[rows]] for store in self.stores)

    def names(self) -> list[Json]:
        return [
            {"corruption": one.kind, "strength": one.strength, "unit": UNITS[one.kind]}
            for one in self.corruptions
        ]


@steady_fits()
def perturbation(*, store: StrPath, clips: StrPath, probes: StrPath, corrupted: StrPath) -> Json:
    subject = Subject(store, clips, probes)
    suite, rows, sampled = Corrupted(corrupted, subject), [], []
    for layer in subject.store.layers:
        x = subject.layer(layer)
        centred = partial(measures.cosine_drift, centre=x[subject.train].mean(0, np.float64))
        drifts = [centred(x[suite.sample], v) for v in suite.versions(layer, suite.sample)]
        sampled.append(float(np.mean(drifts)))
        if not len(suite.test):
            continue
        scored = _scored(subject, x, list(suite.versions(layer, subject.tested)))
        versions = suite.versions(layer, suite.test)
        for name, moved, scores in zip(suite.names(), versions, scored, strict=True):
            row = {"layer": layer, **name, "clips": len(moved), **scores}
            row |= _paired("drift", measures.cosine_drift, x[suite.test], moved, subject.seed)
            rows.append(row | _paired("centred_drift", centred, x[suite.test], moved, subject.seed))
    return {"perturbation": rows, "sample_drift_by_layer": sampled, **subject.made()}


@steady_fits()
def feature_drift(
    *,
    layer: str,
    store: StrPath,
    clips: StrPath,
    probes: StrPath,
    selection: StrPath,
    saes: StrPath,
    corrupted: StrPath,
) -> Json:
    number, subject = resolve(layer, selection), Subject(store, clips, probes)
    suite, x, rows, sampled = Corrupted(corrupted, subject), subject.layer(number), [], {}
    for seed in saved_seeds(saes):
        encode = load_sae(saes, seed).encode
        clean, versions = encode(x[suite.sample]), suite.versions(number, suite.sample)
        sampled[seed] = float(np.mean([measures.feature_drift(clean, encode(v)) for v in versions]))
        clean, versions = encode(x[suite.test]), suite.versions(number, suite.test)
        rows += [
            {"seed": seed, **name, "clips": len(moved)}
            | _paired("feature_drift", measures.feature_drift, clean, encode(moved), subject.seed)
            for name, moved in zip(suite.names(), versions, strict=True)
            if len(moved)
        ]
    content = {"layer": number, "feature_drift": rows, "sample_drift_by_seed": sampled}
    return content | subject.made()


def robustness(
    *, encoders: Sequence[str], perturbations: Sequence[StrPath], selections: Sequence[StrPath]
) -> Json:
    """Compare a dataset's encoders, each at its selected layer and over all the corruptions."""
    if len(encoders) < 2:
        raise NotApplicable("Only one encoder was audited on this dataset.")
    rows, sources = [], {}
    for encoder, path, selection in zip(encoders, perturbations, selections, strict=True):
        content, layer = read_json(path), resolve("selected", selection)
        if content["skipped"]:
            raise NotApplicable(content["skipped"])
        means = over_corruptions(content["perturbation"], layer)
        if means["drop"] is None:
            raise NotApplicable("No test clip has a class label.")
        rows.append({"encoder": encoder, "layer": layer, **means})
        sources[encoder] = made_from(content)
    relative = measures.relative_robustness([row["drop"] for row in rows])
    rows = [row | {"relative_robustness": r} for row, r in zip(rows, relative, strict=True)]
    return {"protocol": content["protocol"], "robustness": rows, "sources": sources}


def over_corruptions(rows: Sequence[Json], layer: int) -> Json:
    names = ["clean_score", "score", "drop", "drift", "centred_drift", "certified"]
    names += [f"{name}_chance" for name in names[1:]]
    rows = [row for row in rows if row["layer"] == layer]
    return {name: mean(rows, name) for name in names}


def _paired(name: str, measure: Callable[..., Any], clean: Any, moved: Any, seed: int) -> Json:
    chance = measures.by_chance(lambda rows: measure(clean, moved[rows]), clean.shape[0], seed)
    return {name: float(measure(clean, moved)), f"{name}_chance": chance}


def _scored(subject: Subject, x: NDArray, versions: Sequence[NDArray]) -> list[Json]:
    """x: a whole clean layer. versions: its labelled test rows under each corruption."""
    if not len(subject.tested):
        return [{} for _ in versions]
    probe, truth = subject.probe(x), subject.classes[subject.tested]
    clean, *logits = (probe.logits(vectors) for vectors in (x[subject.tested], *versions))
    outcomes = subject.judge.outcomes([one.argmax(axis=1) for one in logits], clean.argmax(axis=1))

    def plain_score(_: NDArray, moved: NDArray) -> float:
        return score(truth, moved.argmax(axis=1)[None], np.ones(len(truth)), subject.judge.metric)[
            0
        ]

    def certified_share(clean: NDArray, moved: NDArray) -> float:
        return float(measures.certified(clean, moved, truth).mean())

    rows = []
    for moved, found in zip(logits, outcomes, strict=True):
        row = _paired("score", plain_score, clean, moved, subject.seed)
        row |= _paired("certified", certified_share, clean, moved, subject.seed)
        before, chance = float(plain_score(clean, clean)), row["score_chance"]
        row |= {"clean_score": before, "drop": before - row["score"]}
        row |= {"drop_low": 0 - found.gain_high, "drop_high": 0 - found.gain_low}
        row |= {"drop_chance": None if chance is None else before - chance}
        rows.append(row | {"unchanged": float(np.mean(moved.argmax(1) == clean.argmax(1)))})
    return rows

"""What an export takes from a results folder: a record, the store that it describes, a probe."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from atlas.analyses.geometry import isotropy
from atlas.analyses.large import LARGE
from atlas.analyses.probes import Learner, predict_rows, steady_fits
from atlas.analyses.readout import Readout
from atlas.analyses.scores import score_layers
from atlas.encoders.presets import locate
from atlas.errors import InputError, did_you_mean
from atlas.export.manifest import ExportScores
from atlas.files import read_json
from atlas.record import Record
from atlas.spreadsheets import read_csv
from atlas.stages.shared.cells import Cell
from atlas.tasks import parse_record
from atlas.tasks.head import Head

OTHER_PROTOCOLS = ("paper", "folds")  # whose records do not score one probe on the test split
ROUNDING = 0.002  # of a score


@dataclass(frozen=True)
class Run:
    """One encoder on one dataset."""

    path: Path  # of the record
    record: Record
    cell: Cell
    dataset: Path  # the folder of clips.csv
    _probes: dict[tuple[Readout, float], Any] = field(default_factory=dict, init=False)

    @property
    def other_protocol(self) -> str | None:
        return self.record.protocol if self.record.protocol in OTHER_PROTOCOLS else None

    def folder(self, kind: str) -> Path:
        """Return its folder under one such as metrics/."""
        return self.path.parents[2] / kind / self.path.parent.name / self.path.stem

    def check_score(self, what: str, recorded: float | None, found: float | None) -> None:
        # The probes of a large corpus were once summed in another order, which moves a few clips.
        slack = ROUNDING if self.record.clips.used > LARGE else 1e-9
        if not (self.other_protocol or _close(recorded, found, slack)):
            raise self.mismatch(f"the test score of {what}")

    def mismatch(self, what: str) -> InputError:
        return InputError(
            f"{self.path} does not match its store and clips: {what} differs. Run the command "
            "that made it again. If that changes nothing, delete the record and its folder under "
            "metrics/ first."
        )

    def learner(self, c: float | None = None) -> Learner | None:
        """Return None if there is no pooled head to fit. c: in place of the plain probe's."""
        learner = self.cell.task.learner(self.cell.metric, c or self.record.settings.c)
        return learner if len(self.cell.labels.labelled("train")) else None

    def probe(self, readout: Readout, c: float | None = None) -> Any:
        """Return the finished pipeline, which is fitted once."""
        how, learner = self.record.settings, self.learner(c)
        if learner and (readout, c or how.c) not in self._probes:
            with steady_fits():  # as in the workflow. The record has warned of a slow convergence.
                fitted = readout.join(self.cell.statistic), self.cell.labels, how.folds, how.seed
                self._probes[readout, c or how.c] = learner.finished(*fitted)
        return self._probes[readout, c or how.c]

    def fit_and_score(self, layer: int) -> tuple[Head | None, ExportScores | None]:
        """Return the layer's probe, and its scores on test beside those of the final layer's."""
        cell, record, how = self.cell, self.record, self.record.settings
        labels, layers = cell.labels, [layer, record.final_layer]
        train, test = labels.labelled("train"), labels.labelled("test")
        if not (learner := self.learner()):
            return None, None
        fitted = {layer: self.probe(Readout((layer,)))}
        with steady_fits():
            for final in {record.final_layer} - {layer}:
                fitted[final] = learner.fit_rows(cell.layer(final), labels, train)
        scores = None
        if len(test):
            answers = [predict_rows(fitted[n], cell.layer(n), test) for n in layers]
            tested = labels.truth[test], np.array(answers), labels.units[test]
            scored = score_layers(*tested, learner.measure, how.resamples, how.seed)
            scores = ExportScores(
                metric=record.metric,
                test_clips=scored.clips,
                resampled=scored.resampled,
                test_score=scored.scores[0],
                test_interval=scored.intervals[0],
                final_score=scored.scores[1],
                final_interval=scored.intervals[1],
                gain=scored.scores[0] - scored.scores[1],
                gain_interval=scored.differences[0][int(layer != record.final_layer)],
            )
        ours = (scores.test_score, scores.final_score) if scores else (None, None)
        for number, score in zip(layers, ours, strict=True):
            self.check_score(f"layer {number}", record.layers[number].test_score, score)
        return cell.task.head_type().from_pipeline(fitted[layer], labels.names), scores


def open_run(results: Path, encoder: str, dataset: str | None) -> Run:
    path = _find_record(results, encoder, dataset)
    store = results / "activations" / path.parent.name / path.stem / "clean.zarr"
    clips = results / "datasets" / path.stem / "clips.csv"
    for needed in (store, clips):
        if not needed.exists():
            raise InputError(f"{needed} is missing. Run the command that made {results} again.")
    record = parse_record(read_json(path), path)
    run = Run(path, record, Cell(store, clips, record=record), clips.parent)
    try:
        _check_match(run)
    except LookupError as error:
        raise InputError(f"{path} is damaged ({error!r}). Delete it and run again.") from error
    return run


def _find_record(results: Path, encoder: str, dataset: str | None) -> Path:
    records = sorted(results.glob("records/*/*.json"))
    if not records:
        raise InputError(f"{results} holds no record. Name the folder that select wrote to.")
    found = [path for path in records if path.parent.name == encoder] or [
        path for path in records if read_json(path)["checkpoint"]["source"] == locate(encoder)
    ]
    if not found:
        names = sorted({path.parent.name for path in records})
        raise InputError(f"{results} has no record of '{encoder}'. {did_you_mean(encoder, names)}")
    if len(names := sorted({path.parent.name for path in found})) > 1:
        raise InputError(f"{encoder} has run as {', '.join(names)}. Name one of them with -e.")
    datasets = {path.stem: path for path in found}
    if dataset is None and len(found) > 1:
        raise InputError(
            f"'{encoder}' has run on {', '.join(datasets)}. Name one of them with --dataset."
        )
    if dataset is not None and dataset not in datasets:
        raise InputError(
            f"{results} has no record of '{encoder}' on '{dataset}'. "
            f"{did_you_mean(dataset, datasets)}"
        )
    return found[0] if dataset is None else datasets[dataset]


def _check_match(run: Run) -> None:
    record, cell, made = run.record, run.cell, run.cell.extracted
    settings = record.settings.as_dict()
    pairs = {
        "the checkpoint": (record.checkpoint, made.checkpoint),
        "the last layer": (record.final_layer, cell.store.layers[-1]),
        "the number of clips": (record.clips.used, len(cell.store.clip_ids)),
        **{key: (settings[key], value) for key, value in made.settings.as_dict().items()},
    }
    for what, (recorded, stored) in pairs.items():
        if recorded != stored:
            raise run.mismatch(what)
    layer = record.selected_layer
    if not _close(
        record.selected.isotropy, isotropy(cell.store.layer(layer, cell.order[cell.train]))
    ):
        raise run.mismatch(f"the geometry of layer {layer}")


def _close(a: float | None, b: float | None, slack: float = 1e-9) -> bool:
    return a is b if a is None or b is None else math.isclose(a, b, abs_tol=slack)


def shippable_warnings(run: Run) -> list[str]:
    """Return the record's warnings, with each clip's path cut to its file name."""
    paths = [text for clip in run.cell.clips for text in (clip.path, clip.clip_id)]
    skipped = run.dataset / "skipped.csv"
    if run.record.clips.skipped:
        if not skipped.is_file():
            raise InputError(f"{skipped} is missing. Run the command that made it again.")
        paths += read_csv(skipped, ["path"]).path.tolist()
    folders = {path.rpartition("/")[0] for path in paths if path.startswith("/")} - {""}
    texts = run.record.warnings
    for folder in sorted(folders, key=len, reverse=True):
        texts = [text.replace(f"{folder}/", "") for text in texts]
    return texts

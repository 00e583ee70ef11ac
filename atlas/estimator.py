"""The Python API, in scikit-learn's style."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from atlas.advice import advising, reworded
from atlas.config import Config, Section, parse_config
from atlas.corpora.discover import list_dataset
from atlas.corpora.listing import Listing
from atlas.encoders.checkpoints import signature
from atlas.encoders.hardware import pick_device
from atlas.encoders.presets import locate
from atlas.errors import InputError
from atlas.events import Event
from atlas.export.results import Run
from atlas.export.writing import Contents, destination, gather, write_export
from atlas.files import Json, StrPath, absolute, read_json
from atlas.in_memory import is_path, is_table
from atlas.inputs import as_list, as_text, list_clips, list_frame, true_labels
from atlas.predictor import Predictor
from atlas.recall import SharedFolder
from atlas.report.progress import Display
from atlas.stages.shared.calling import Job, run_stage
from atlas.stages.shared.cells import DEVIATIONS, Cell
from atlas.targets import Targets, as_given, read_targets
from atlas.tasks import BY_ROLE, TASKS, parse_record
from atlas.tasks.choosing import with_task
from atlas.tasks.head import Head
from atlas.tasks.task import Task

Column = Iterable[Any] | None
NOT_SETTINGS = {"encoders", "datasets", "output", "precision", "seed", "cache"}
BY_CLASS = ("weight", "bias", "threshold")  # a head's arrays with a row for each class or tag
ROLE = "label"  # the column that it reads
# Each stage that a record needs, and the name by which later ones ask for its result.
STAGES = {"checkpoint_files": "checkpoint", "clips": "corpus", "extract": "store"}
STAGES |= {name: name for name in ("geometry", "probes")}


class LayerSelector(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Choose the layer of a frozen encoder to read, then embed audio or predict its labels.

    encoder: a preset, a Hugging Face id or a folder.
    task: 'classify', 'tag', 'regress' or 'detect'. The default is 'classify', unless the labels can
        only be measurements or lists, or come from annotation files.
    adapter: your own for its family, as 'FILE.py:Class' or 'package.module:Class'.
    sample_rate: of audio that is given as arrays.
    label: the column of labels, where X is a table.
    columns: the headings of a table's other roles, as in {"path": "file", "group": "speaker"}.
    cache: a folder that keeps pooled vectors between fits, such as a results folder's `cache`.
        Without one, a selector and its clones share a temporary folder for as long as they live.
    device: 'auto', 'cpu', 'cuda' or 'cuda:N'.
    settings: other config keys, as in {"selection": {"method": "evidence"}}.
    The rest are the config keys of the same names.

    After `fit`: `layer_`, `record_`, and `classes_`, which holds the classes or the tags, if any.
    """

    # For a selector that was pickled without them.
    adapter: str | None = None
    trust_remote_code = False
    task: str | None = None
    _as_matrix = False
    _head: Head | None = None
    columns: Mapping[str, str] | None = None
    _fitted_seconds: list[float] | None = None
    _contents: Contents | None = None
    _shared: SharedFolder | None = None
    _probe: Any = None  # what such a selector has in place of `_head`

    def __init__(
        self,
        encoder: StrPath,
        *,
        task: str | None = None,
        adapter: str | None = None,
        sample_rate: int | None = None,
        label: str | None = None,
        columns: Mapping[str, str] | None = None,
        metric: str | None = None,
        max_seconds: float | None = None,
        precision: str = "mixed",
        whisper_window: str = "padded",
        revision: str | None = None,
        trust_remote_code: bool = False,
        seed: int = 0,
        cache: StrPath | None = None,
        device: str = "auto",
        settings: Mapping[str, Any] | None = None,
        verbose: bool = True,
    ) -> None:
        self.encoder = encoder
        self.task = task
        self.adapter = adapter
        self.sample_rate = sample_rate
        self.label = label
        self.columns = columns
        self.metric = metric
        self.max_seconds = max_seconds
        self.precision = precision
        self.whisper_window = whisper_window
        self.revision = revision
        self.trust_remote_code = trust_remote_code
        self.seed = seed
        self.cache = cache
        self.device = device
        self.settings = settings
        self.verbose = verbose

    @config_context(transform_output="default")  # the caller's choice is not for our own scalers
    def fit(
        self, X: Any, y: Column = None, *, groups: Column = None, splits: Column = None
    ) -> Self:
        """Choose the layer.

        X: a folder, a table, a data frame or a dataset, or else a list of clips.
        With all but a path, the others have one entry for each clip, as columns do.
        y: classes, numbers, lists of tags, or a (clips, tags) matrix of 0 and 1. None or NaN where
            a clip has no label.
        splits: 'train', 'validation' or 'test'.
        """
        of_tags = self.task in TASKS and TASKS[self.task].multi_label
        targets = Targets([], {}) if y is None else read_targets(y, of_tags)
        config = self._config(X, self._task_for(targets))
        dataset, display = config.datasets[0], Display(quiet=not self.verbose)
        columns = {"y": targets.labels or None, "groups": groups, "splits": splits}
        with advising("python"), TemporaryDirectory() as scratch, display:
            if is_path(X):
                if not (y is None and groups is None and splits is None):
                    raise InputError(f"{X} has its own labels. y, groups and splits need a list.")
                listing = list_dataset(dataset, role=ROLE)
            elif is_table(X):
                arguments = [*columns.values()], dataset, self.sample_rate, Path(scratch)
                listing, cells = list_frame(X, *arguments)
                targets = Targets([], as_given(cells)) if y is None else targets
            else:
                if self.label or self.columns:
                    raise InputError("label and columns are for a table. With a list, pass y.")
                clips = as_list(X, "X")
                labels, groups, splits = (
                    None if column is None else as_list(column, name, len(clips))
                    for name, column in columns.items()
                )
                listing = list_clips(clips, labels, groups, splits, self.sample_rate, Path(scratch))
                listing = with_task(listing, None, dataset.task, ROLE)
                task = TASKS[listing.task]
                listing = task.with_choices(listing, dataset.metric, dataset.max_seconds)
            config.cache = config.cache or self._sharing().path()
            self.record_, cell = run_stages(config, listing, Path(scratch), self.device, display)
            record = parse_record(self.record_, "record_")
            contents = gather(FlatRun(Path(scratch, "record.json"), record, cell, Path(scratch)))
        self.layer_: int = contents.layer
        self._head = contents.tuned[0] if contents.tuned else contents.head
        self._contents, self._probe = contents, None
        self._n_features_out, self._fitted_seconds = contents.width, contents.fitted_seconds
        names = self._head.outputs().get("classes", []) if self._head else []
        self.classes_, numbers = targets.classes(names)
        self._as_matrix = targets.columns is not None
        self._loaded: Predictor | None = None
        self._numbers, self._batch_seconds = numbers, config.extraction.batch_seconds
        for warning in self.record_["warnings"]:
            warnings.warn(reworded(warning, "python"), stacklevel=3)  # past the decorator
        return self

    @advising("python")
    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the chosen layer's (clips, width) vectors. The blocks above it are not run."""
        predictor = self._predictor()
        return predictor.transform(predictor.sources(X, self.sample_rate, self.columns))

    @advising("python")
    def predict(self, X: Any) -> Any:
        """Return each clip's class, number or tags, from the probe that the record scores.

        Tags are a matrix of 0 and 1 if `fit` was given one, and else a list for each clip.
        """
        predictor = self._able_to("predict")
        answers = predictor.answer("predict", predictor.sources(X, self.sample_rate, self.columns))
        if self._as_matrix:
            return np.array([[tag in own for tag in self.classes_] for own in answers], int)
        of_classes = len(self.classes_) and isinstance(answers, np.ndarray)
        return answers.astype(self.classes_.dtype) if of_classes else answers

    @available_if(lambda self: self._task().estimator_type == "classifier")
    @advising("python")
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return (clips, classes or tags) probabilities, in the order of `classes_`."""
        predictor = self._able_to("predict_proba")
        sources = predictor.sources(X, self.sample_rate, self.columns)
        found = predictor.answer("predict_proba", sources)
        ordered = np.zeros((len(found), len(self.classes_)))
        ordered[:, self._numbers] = found
        return ordered

    @advising("python")
    def detect(
        self, X: Any, *, window: float | None = None, background: Sequence[str] | None = None
    ) -> list[list[Event]]:
        """Return each recording's events, as `CutEncoder.detect` does."""
        predictor = self._predictor()
        sources = predictor.sources(X, self.sample_rate, self.columns)
        return predictor.detect(sources, window, background)

    @advising("python")
    def score(self, X: Any, y: Column = None, sample_weight: Column = None) -> float:
        """Return the accuracy, the mean average precision or R², on the clips that have a label."""
        self._able_to("predict")
        heading = self.label or (self.columns or {}).get("label", "label")
        y = true_labels(X, y, heading, self.classes_)
        labels = read_targets(y, self._task().multi_label, self.classes_.tolist()).labels
        weights = np.array(list(map(bool, labels)), float)
        if sample_weight is not None:
            weights *= as_list(sample_weight, "sample_weight", len(labels))
        if not weights.any():
            raise InputError("y has no labels to score.")

        def ask(method: str) -> NDArray:
            answers = getattr(self, method)(X)
            as_list(labels, "y", len(answers))
            return answers

        score, found = self._task().score(ask, labels, [*map(as_text, self.classes_)], weights)
        for text in found:
            warnings.warn(str(text), stacklevel=3)
        return score

    @advising("python")
    def export(self, output: StrPath, *, onnx: bool = False) -> Json:
        """Write what `export_encoder` would of the same run, and return its export.json.

        Its classes are text, in the order of `classes_`.
        """
        check_is_fitted(self)
        if not (contents := self._contents):
            raise InputError("This selector was fitted by an earlier version. Fit it again.")
        if hasattr(contents.head, "predict_proba"):  # as text, class 10 came before class 2
            order, tuned = np.argsort(self._numbers), contents.tuned
            tuned = tuned and (_reordered(tuned[0], order), tuned[1])
            contents = replace(contents, head=_reordered(contents.head, order), tuned=tuned)
        return write_export(contents, destination(output, onnx), onnx)

    def __sklearn_clone__(self) -> Self:
        other = super().__sklearn_clone__()
        if not self.cache:
            other._shared = self._sharing()
            other._shared.path()  # before the clones are sent to other processes
        return other

    def _sharing(self) -> SharedFolder:
        self._shared = self._shared or SharedFolder()
        return self._shared

    def __sklearn_tags__(self) -> Tags:
        tags, kind = super().__sklearn_tags__(), self._task().estimator_type
        tags.estimator_type = kind
        tags.regressor_tags = RegressorTags() if kind == "regressor" else None
        several = ClassifierTags(multi_label=self._task().multi_label)
        tags.classifier_tags = None if tags.regressor_tags else several
        return tags

    def _task(self) -> Task:
        """Return the one that was fitted, or else the one that is asked for."""
        name = self.record_["task"] if hasattr(self, "record_") else self.task
        return TASKS.get(name or "", BY_ROLE[ROLE])

    def _task_for(self, targets: Targets) -> str | None:
        """Return the task that is asked for, or the one that lists in y can only mean."""
        able = [name for name, task in TASKS.items() if task.multi_label]
        if targets.several and self.task not in (None, *able):
            raise InputError(f"y has several labels for a clip. Pass task='{able[0]}'.")
        return able[0] if targets.several else self.task

    def _able_to(self, method: str) -> Predictor:
        if not (predictor := self._predictor()).can(method):
            cause = f"to {self._task().name}" if predictor.head else "without labels"
            hint = " Call detect. Its test scores are in record_." * predictor.can("events")
            raise InputError(f"This selector was fitted {cause}, so it cannot {method}.{hint}")
        return predictor

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_loaded": None}  # the weights are in the checkpoint

    def _config(self, X: Any, task: str | None) -> Config:
        if clash := NOT_SETTINGS.intersection(self.settings or {}):
            raise InputError(f"LayerSelector: settings cannot hold '{min(clash)}'.")
        encoder: Json = {"checkpoint": os.fspath(self.encoder), "revision": self.revision}
        if self.task in TASKS and TASKS[self.task].role != ROLE:
            raise InputError(f"LayerSelector cannot {self.task}. Use 'audio-atlas select'.")
        dataset = {"path": os.fspath(X) if is_path(X) else "X", "task": task}
        keys = ("label", "columns", "metric", "max_seconds")
        dataset |= {key: getattr(self, key) for key in keys}
        encoder["trust_remote_code"] = self.trust_remote_code
        given = {
            **(self.settings or {}),
            "precision": self.precision,
            "seed": self.seed,
            "cache": self.cache and os.fspath(self.cache),
            "encoders": [
                {**encoder, "adapter": self.adapter, "whisper_window": self.whisper_window}
            ],
            "datasets": [dataset],
        }
        return parse_config(given, "LayerSelector")

    def _predictor(self) -> Predictor:
        """Run the very weights that were fitted, with the settings that they were fitted with."""
        check_is_fitted(self)
        if self._loaded is None:
            record, names = parse_record(self.record_, "record_"), self.classes_[self._numbers]
            task = TASKS[record.task]
            head: Any = self._head
            if self._probe:
                head = task.head_type().from_pipeline(self._probe, list(names))
            elif len(names) and hasattr(head, "predict"):
                head = replace(head, classes=names.tolist())  # as y gave them
            fitted = record.checkpoint, self.layer_, record.settings, task, head
            device = pick_device(self.device)
            cache = self.cache or self._sharing().existing
            self._loaded = Predictor(
                *fitted,
                device,
                batch_seconds=self._batch_seconds,
                fitted_seconds=self._fitted_seconds,
                earlier=record.agreement,
                cache=Path(absolute(cache)) if cache else None,
                readout=record.tuned.readout if record.tuned and not record.tuned.plain else None,
            )
            for warning in self._loaded.warnings("fit"):
                warnings.warn(warning, stacklevel=4)
        return self._loaded


def _reordered(head: Any, order: NDArray[np.intp]) -> Any:
    rows = {name: x[order] for name, x in vars(head).items() if name in BY_CLASS}
    return replace(head, classes=[head.classes[row] for row in order], **rows)


class FlatRun(Run):
    """One whose files are as `run_stages` leaves them."""

    def folder(self, kind: str) -> Path:
        return self.dataset if kind == "metrics" else self.dataset / "heads"


def run_stages(
    config: Config, listing: Listing, folder: Path, device: str, display: Display
) -> tuple[Json, Cell]:
    """Return the record of the config's first cell, from the workflow's own stages."""
    encoder, dataset = config.encoders[0], config.datasets[0].name
    source, cache = locate(encoder.checkpoint), absolute(config.cache or folder / "cache")
    machine = str(pick_device(device)), torch.get_num_threads(), config.extraction.batch_seconds
    own = TASKS[listing.task].stage
    tuning = ["deviations"] * (not TASKS[listing.task].reads_frames) + ["tuning"]
    last = ["selection", *(tuning if config.tune else ()), "record"]
    stages = STAGES | ({own: "scores"} if own else {}) | {name: name for name in last}
    files = {name: folder / f"{name}.json" for name in stages.values()}
    files |= {"scores": folder / f"{own}.json"} if own else {}
    files |= {name: folder / f"{name}.csv" for name in ("clips", "skipped", "events")}
    files |= {
        "store": folder / "clean.zarr",
        "deviations": folder / DEVIATIONS,
        "heads": folder / "heads",
    }
    given = {key: value for key, value in config if not isinstance(value, Section)}
    given = dict(**given, **vars(config.probe), **vars(config.selection), **vars(config.bootstrap))
    given |= files
    given |= {
        "encoder": encoder.name,
        "source": source,
        "revision": encoder.revision,
        "weights": signature(source, encoder.adapter, encoder.trust_remote_code),
        "options": encoder.options.as_param(),
        "dataset": dataset,
        "audio": listing,
    }
    for stage, name in stages.items():
        title = dataset if stage == "clips" else f"{encoder.name} on {dataset}"
        if result := run_stage(
            stage, given | {"job": Job(title, display, cache, *machine, config.tune)}
        ):
            result.write(files[name])
    return read_json(files["record"]), Cell(files["store"], files["clips"])

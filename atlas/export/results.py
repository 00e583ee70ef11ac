"""What an export takes from a results folder: a record, the store that it describes, a probe."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlas.analyses.geometry import isotropy
from atlas.analyses.head import Head
from atlas.analyses.probes import fit_probe, steady_fits
from atlas.analyses.scores import score_layers
from atlas.corpora.clips import read_clips
from atlas.encoders.presets import locate
from atlas.errors import InputError, did_you_mean
from atlas.export.probe import Probe
from atlas.files import Json, read_json
from atlas.stages.arrays import Cell
from atlas.stores.heads import load_head

OTHER_PROTOCOLS = ("paper", "folds")  # whose records do not score one probe on the test split


@dataclass(frozen=True)
class Run:
    """One encoder on one dataset."""

    path: Path  # of the record
    record: Json
    cell: Cell
    dataset: Path  # the folder of clips.csv

    @property
    def other_protocol(self) -> str | None:
        protocol = self.record.get("protocol")
        return protocol if protocol in OTHER_PROTOCOLS else None

    def mismatch(self, what: str) -> InputError:
        return InputError(
            f"{self.path} does not match its store and clips: {what} differs. Run the command "
            "that made it again. If that changes nothing, delete the record and its folder under "
            "metrics/ first."
        )


def open_run(results: Path, encoder: str, dataset: str | None) -> Run:
    path = _find_record(results, encoder, dataset)
    store = results / "activations" / path.parent.name / path.stem / "clean.zarr"
    clips = results / "datasets" / path.stem / "clips.csv"
    for needed in (store, clips):
        if not needed.exists():
            raise InputError(f"{needed} is missing. Run the command that made {results} again.")
    run = Run(path, read_json(path), Cell(store, clips), clips.parent)
    try:
        _check_match(run)
    except (LookupError, TypeError) as error:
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
    record, cell, made = run.record, run.cell, run.cell.store.attrs
    pairs = {
        "the checkpoint": (record["checkpoint"], made["checkpoint"]),
        "the last layer": (record["final_layer"], cell.store.layers[-1]),
        "the number of clips": (record["clips"]["used"], len(cell.store.clip_ids)),
        **{key: (record["settings"][key], value) for key, value in made["settings"].items()},
    }
    for what, (recorded, stored) in pairs.items():
        if recorded != stored:
            raise run.mismatch(what)
    layer = record["selected_layer"]
    if not _close(record["layers"][layer]["isotropy"], isotropy(cell.layer(layer)[cell.train])):
        raise run.mismatch(f"the geometry of layer {layer}")


def fit_and_score(run: Run, layer: int) -> tuple[Probe | None, Json | None]:
    """Return the layer's probe, and its scores on test beside those of the final layer's."""
    labels, record, settings = run.cell.labels, run.record, run.record["settings"]
    train, test = labels.labelled("train"), labels.labelled("test")
    layers, probes, predictions = [layer, record["final_layer"]], [], []
    for number in dict.fromkeys(layers) if len(train) else ():
        vectors = run.cell.layer(number)
        # As in the workflow. The record has warned of a probe that did not converge.
        with steady_fits():
            fitted = fit_probe(vectors[train], labels.classes[train], settings["c"])
        probes.append(Probe.from_pipeline(fitted, run.cell.class_names))
        predictions.append(fitted.classes_[probes[-1].probabilities(vectors[test]).argmax(axis=1)])
    scores = None
    if probes and len(test):
        scored = score_layers(
            labels.classes[test],
            np.array(predictions),
            labels.units[test],
            record["metric"],
            settings["resamples"],
            settings["seed"],
        )
        scores = {
            "metric": record["metric"],
            "test_clips": scored.clips,
            "resampled": scored.resampled,
            "test_score": scored.scores[0],
            "test_interval": scored.intervals[0],
            "final_score": scored.scores[-1],
            "final_interval": scored.intervals[-1],
            "gain": scored.scores[0] - scored.scores[-1],
            "gain_interval": scored.differences[0][-1],
        }
    if not run.other_protocol:
        for number, key in zip(layers, ("test_score", "final_score"), strict=True):
            if not _close(record["layers"][number]["test_score"], (scores or {}).get(key)):
                raise run.mismatch(f"the test score of layer {number}")
    return probes[0] if probes else None, scores


def head_and_scores(run: Run, layer: int) -> tuple[Head | None, Json | None]:
    """Return the CTC head that the record scored at a layer, and its error rates on test."""
    record, results, cell = (
        run.record,
        run.path.parents[2],
        Path(run.path.parent.name, run.path.stem),
    )
    if not record["geometry_proposal"]:
        return None, None
    profile = results / "metrics" / cell / "recognition.json"
    found, own, final = read_json(profile), record["layers"][layer], record["layers"][-1]
    if layer not in (layers := found["head_layers"]):
        raise InputError(
            f"Layer {layer} of {run.path} has no head; layers {layers} do. To train one, run "
            f"select again with --set layers=[{layer}]."
        )
    head, made = load_head(results / "heads" / cell / found["folders"][layers.index(layer)])
    scored = found["asr"][layers.index(layer)]
    pairs = [(made[key], found[key]) for key in ("checkpoint", "data")]
    pairs += [(value, record["settings"][key]) for key, value in made["settings"].items()]
    pairs += [(made["layer"], layer), (scored["validation_cer"], own["validation_score"])]
    if any(a != b for a, b in pairs):
        raise run.mismatch(f"the head of layer {layer}")
    if not (test := found["splits"].get("test")):
        return head, None
    return head, {
        "metric": "cer",
        "test_clips": test["clips"],
        "resampled": test["resampled"],
        **{
            key: own[key]
            for key in ("test_score", "test_interval", "test_wer", "test_wer_interval")
        },
        "final_score": final["test_score"],
        "final_interval": final["test_interval"],
        "gain": final["test_score"] - own["test_score"],
        "gain_interval": test["gains"][layers.index(layer)][-1],
    }


def _close(a: float | None, b: float | None) -> bool:
    return a is b if a is None or b is None else math.isclose(a, b, abs_tol=1e-9)


def shippable_warnings(run: Run) -> list[str]:
    """Return the record's warnings, with each clip's path cut to its file name."""
    clips = read_clips(run.dataset / "clips.csv")
    paths = [text for clip in clips for text in (clip.path, clip.clip_id)]
    skipped = run.dataset / "skipped.csv"
    if run.record["clips"]["skipped"]:
        if not skipped.is_file():
            raise InputError(f"{skipped} is missing. Run the command that made it again.")
        with skipped.open(newline="", encoding="utf-8") as file:
            paths += [row[0] for row in csv.reader(file) if row]
    folders = {path.rpartition("/")[0] for path in paths if path.startswith("/")} - {""}
    texts = list(run.record["warnings"])
    for folder in sorted(folders, key=len, reverse=True):
        texts = [text.replace(f"{folder}/", "") for text in texts]
    return texts

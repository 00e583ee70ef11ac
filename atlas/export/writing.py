"""From a results folder to an export."""

import os
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from pathlib import Path

from atlas.advice import advising
from atlas.analyses.novelty import Novelty
from atlas.analyses.readout import Readout
from atlas.checks.scores import exported_under_other_protocol, few_test_clips, one_test_group
from atlas.corpora.clips import Clip
from atlas.encoders.adapters import adapter_hash
from atlas.encoders.options import OPTION_NAMES
from atlas.errors import InputError
from atlas.export.card import render_card
from atlas.export.heads import calibration_of, novelty_of, save_novelty, tuned_head
from atlas.export.manifest import (
    CARD,
    KIND,
    TUNED,
    Calibration,
    ExportScores,
    ExportSettings,
    Manifest,
    ShippedCheckpoint,
    TunedHead,
    Unfamiliar,
    check_replaceable,
    write_manifest,
)
from atlas.export.results import Run, open_run, shippable_warnings
from atlas.files import Json, StrPath, absolute, publish
from atlas.record import Record
from atlas.results import Interval
from atlas.tasks.head import Head, PooledHead

SETTINGS = ("precision", "dtype", *OPTION_NAMES, "max_seconds", "seed", "c", "resamples")
TRIED_CLIPS = 12


@dataclass(frozen=True)
class Contents:
    """All that an export takes from a run. It outlives the run's files, in a `LayerSelector`."""

    record: Record
    layer: int
    named: bool  # whether the user gave the layer
    width: int
    readout: str
    head: Head | None
    scores: ExportScores | None
    fitted_seconds: Interval | None
    warnings: list[str]
    calibration: Calibration | None
    tuned: tuple[PooledHead, TunedHead] | None  # it gives the answers in place of `head`
    clips: list[Clip]  # a few, to try a graph on
    novelty: tuple[Novelty, Unfamiliar] | None = None


@advising("python")
def export_encoder(
    results: StrPath,
    encoder: StrPath,
    output: StrPath,
    *,
    dataset: str | None = None,
    layer: int | None = None,
    onnx: bool = False,
) -> Json:
    """Write an encoder of a results folder, cut at `layer`, with its probe or head and a card.

    dataset: needed only when the encoder has run on several.
    layer: the default is the record's selected layer, with any tuned head. A layer that is named
        gets its plain probe.
    onnx: whether to add model.onnx, which onnxruntime alone runs. It needs the extra `onnx`.
    Returns the content of the export's export.json.
    """
    folder = destination(output, onnx)
    run = open_run(Path(absolute(results)), os.fspath(encoder), dataset)
    return write_export(gather(run, layer), folder, onnx)


def destination(output: StrPath, onnx: bool = False) -> Path:
    """Refuse what would stop the export, before any work."""
    try:
        for name in ("onnx", "onnxruntime") if onnx else ():
            import_module(name)
    except ImportError as error:
        raise InputError(
            f"An ONNX graph needs the extra audio-atlas[onnx] ({error}). Install its packages: "
            "pip install onnx onnxruntime"
        ) from error
    check_replaceable(folder := Path(absolute(output)).resolve())
    return folder


def gather(run: Run, layer: int | None = None) -> Contents:
    record, named = run.record, layer is not None
    layer = _check_layer(record.selected_layer if layer is None else layer, record)
    head, scores = run.cell.task.exported(run, layer)
    return Contents(
        record=record,
        layer=layer,
        named=named,
        width=run.cell.store.layer(layer).shape[1],
        readout=run.cell.store.attrs["readout"],
        head=head,
        scores=scores,
        fitted_seconds=run.cell.fitted_seconds(),
        warnings=[*shippable_warnings(run), *_warnings(run, scores)],
        calibration=calibration_of(run, Readout((layer,))),
        tuned=None if named else tuned_head(run),
        clips=run.cell.clips[:: -(-len(run.cell.clips) // TRIED_CLIPS)],
        novelty=novelty_of(run, layer),
    )


def write_export(contents: Contents, folder: Path, onnx: bool = False) -> Json:
    record, layer, named, head = contents.record, contents.layer, contents.named, contents.head
    checkpoint = record.checkpoint
    files = checkpoint.files("The record is of the earlier weights. Run select again first.")
    if checkpoint.adapter and adapter_hash(checkpoint.adapter) != checkpoint.adapter_sha256:
        raise InputError(
            f"The adapter {checkpoint.adapter} has changed since it was read. The record is of "
            "the earlier code. Run select again first."
        )
    made = record.settings.as_dict()
    settings = {key: made[key] for key in SETTINGS if key in made}
    local = Path(checkpoint.source).is_absolute()
    shown = Path(checkpoint.source).name if local else checkpoint.source
    # A mistake above need not wait for torch.
    from atlas.export.adapted import ship_adapted
    from atlas.export.cutting import cut_checkpoint
    from atlas.export.pipeline import add_classifier

    layers = contents.tuned[1].layers if contents.tuned else [layer]
    with publish(folder) as draft:
        draft.mkdir()
        adapter = checkpoint.adapter
        if adapter:
            adapter, model = ship_adapted(checkpoint, files, layers[-1], draft)
            models = [model] * len(layers)
        else:
            model, models = cut_checkpoint(files[0].parent, checkpoint.family, layer, layers, draft)
        shipped: Json = vars(checkpoint) | {"source": shown, "local": local, "adapter": adapter}
        export = Manifest(
            kind=KIND,
            encoder=record.encoder,
            dataset=record.dataset,
            task=record.task,
            selected_layer=record.selected_layer,
            final_layer=record.final_layer,
            layer=layer,
            width=contents.width,
            method="named" if named else record.method,
            proposal=record.proposal and not named,
            checkpoint=ShippedCheckpoint(**shipped),
            readout=contents.readout,
            settings=ExportSettings(**settings),
            classes=[],
            characters=[],
            train_clips=record.splits["train"].labelled,
            scores=contents.scores,
            warnings=contents.warnings,
            model=model,
        )
        if record.sample:
            export = export.replace(sample=record.sample)
        if record.agreement and record.agreement.trials:
            export = export.replace(agreement=record.agreement)
        if head:
            export = export.replace(**head.outputs(), fitted_seconds=contents.fitted_seconds)
            export = export.replace(calibration=contents.calibration)
            origin = {"checkpoint": export.checkpoint.as_json(), "settings": settings}
            head.save(draft, {"layer": layer, **origin})
        if contents.novelty:
            save_novelty(contents.novelty[0], draft)
            export = export.replace(unfamiliar=contents.novelty[1])
        if contents.tuned:
            head, tuned = contents.tuned
            head.save(
                draft, tuned.model_dump(include={"layers", "statistics", "c"}) | origin, TUNED
            )
            export = export.replace(tuned=tuned.replace(models=models))
        if not adapter:
            export = export.replace(pipeline=add_classifier(draft, export, contents.head))
        if onnx:
            from atlas.export.graph import write_graph

            export = export.replace(onnx=write_graph(draft, export, checkpoint, contents.clips))
        (draft / CARD).write_text(render_card(export, head), "utf-8", errors="backslashreplace")
        manifest = write_manifest(draft, export)
        check_replaceable(folder)  # something may have been put there meanwhile
    return manifest


def _check_layer(layer: object, record: Record) -> int:
    final = record.final_layer
    if isinstance(layer, bool) or not isinstance(layer, Integral) or not 0 <= int(layer) <= final:
        raise InputError(f"{record.encoder} has no layer {layer!r}. It has 0 to {final}.")
    return int(layer)


def _warnings(run: Run, scores: ExportScores | None) -> list[str]:
    """Return what the record's warnings, which are of its own protocol, leave out."""
    if not (scores and run.other_protocol):
        return []
    labels, clips = run.cell.labels, scores.test_clips
    groups = len(set(labels.units[labels.labelled("test")].tolist()))
    found = [*few_test_clips(clips), *one_test_group(clips, groups)]
    found += exported_under_other_protocol(run.other_protocol, clips, groups)
    return [str(text) for text in found if text not in run.record.warnings]

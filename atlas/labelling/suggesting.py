"""From a results folder to the next round's table and page."""

import hashlib
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.picking import can_doubt, pick_clips, share_for_test
from atlas.analyses.protocols import numbered
from atlas.config import DatasetConfig, parse_config, read_config
from atlas.corpora.cells import as_heading
from atlas.corpora.listing import PICKED, RANDOM, SKIPPED, SPREAD, UNSURE
from atlas.corpora.roles import roles_of
from atlas.errors import InputError, did_you_mean
from atlas.export.results import Run, open_run
from atlas.files import Json, fingerprint, read_json
from atlas.labelling.desk import PLACE, Desk, is_table
from atlas.labelling.page import MOST_CLIPS, write_labelling_page
from atlas.labelling.sheet import (
    SUGGESTED,
    Sheet,
    joined,
    key_of,
    labels_of,
    picks_in,
    read_sheet,
    row_of,
)
from atlas.record import Record
from atlas.report.pages.advice import advise
from atlas.report.progress import Reporter
from atlas.stages.clips import CorpusResult
from atlas.tasks import parse_record

HELD_OUT = ("test", "validation")


@dataclass(frozen=True)
class Suggested:
    record: Record
    desk: Desk
    sheet: Sheet
    picks: list[str]  # how each clip of this round was picked
    command: str  # that takes the labels in, unless the user's own config file must


def suggest(
    results: Path, encoder: str | None, dataset: str | None, count: int, reporter: Reporter
) -> Suggested:
    run = open_run(results, *((encoder, dataset) if encoder else _best_cell(results, dataset)))
    cell, record = run.cell, run.record
    if not cell.task.learner(cell.metric, record.settings.c):
        raise InputError(
            f"'{record.dataset}' is {cell.task.audio}, and suggest is for tasks that give each "
            "clip a class, tags or a number. To label whole clips, run select on the audio with "
            "another --name, and --task classify."
        )
    corpus, desk = CorpusResult.read(run.dataset / "corpus.json"), Desk(results, record.dataset)
    entry = _entry(results, record.dataset)
    sheet = _gather(run, corpus, desk, entry, reporter)
    for caveat in corpus.caveats:
        if caveat.gravity == "grave":
            reporter.note(f"Warning: {caveat}")

    for row in sheet.values():  # a clip that the user did not reach may be picked again
        row.pop(SUGGESTED, None)
        if "label" not in row and row.get(PICKED) != SKIPPED:
            row.pop(PICKED, None)
    picks = _pick(run, sheet, min(count, MOST_CLIPS), corpus.settings.test_fraction)
    if not picks:
        raise InputError(
            f"Every clip of '{record.dataset}' has a label, was skipped, or is a copy of such a "
            "clip, so there is none to suggest."
        )
    if len(picks) < count:
        why = "a page holds" if len(picks) == MOST_CLIPS else "are left to label"
        reporter.note(f"Only {len(picks):,} clips are suggested, since no more {why}.")
    first = {
        key_of(cell.clips[row]): {SUGGESTED: str(number), PICKED: how}
        for number, (row, how) in enumerate(picks.items(), 1)
    }
    sheet = {key: sheet[key] | first.get(key, {}) for key in {**first, **sheet}}
    desk.note(written=labels_of(sheet))
    desk.write(sheet)
    command = shlex.join(["audio-atlas", "select", str(desk.table), "-o", str(results)])
    command = command if entry else ""
    clips, keyed = [cell.clips[row] for row in picks], cell.labels.values is None
    write_labelling_page(desk, sheet, clips, keyed, command, reporter)
    return Suggested(record, desk, sheet, [*picks.values()], command)


def _best_cell(results: Path, dataset: str | None) -> tuple[str, str]:
    """Of a dataset's encoders, take the one that the report advises."""
    if not (files := sorted(results.glob("records/*/*.json"))):
        raise InputError(f"{results} holds no record. Name the folder that select wrote to.")
    names = sorted({file.stem for file in files})
    if dataset is None and len(names) > 1:
        raise InputError(f"{results} holds {', '.join(names)}. Name one of them with --dataset.")
    if (dataset := dataset or names[0]) not in names:
        raise InputError(f"{results} has no record of '{dataset}'. {did_you_mean(dataset, names)}")
    records = [parse_record(read_json(file), file) for file in files if file.stem == dataset]
    return advise(records).records[0].encoder, dataset


def _entry(results: Path, dataset: str) -> DatasetConfig | None:
    """A folder that `run` made has no config of its own."""
    file = results / "config.yaml"
    datasets = parse_config(read_config(file), file).datasets if file.exists() else []
    return next((one for one in datasets if one.name == dataset), None)


def _gather(
    run: Run, corpus: CorpusResult, desk: Desk, entry: DatasetConfig | None, reporter: Reporter
) -> Sheet:
    """Return the table with every label that there is."""
    clips = [run.cell.clips[row] for row in np.argsort(run.cell.order)]  # as the corpus lists them
    from_origin = not is_table(corpus.source, desk.dataset)
    roles = roles_of(entry.columns, entry.label) if entry else {}
    if not from_origin and as_heading(roles.get("label", "label")) != "label":
        raise InputError(
            f"{desk.table} is read with its labels in '{roles['label']}', and suggest fills "
            "'label'. Rename that column, and run select on it with --label label."
        )
    sheet, said = desk.read()
    listed: Sheet = {}
    if (from_origin or not sheet) and entry:
        with suppress(InputError, OSError):  # it may be a folder, or have gone since
            listed = read_sheet(Path(corpus.source), roles)
    # Its other columns come along, and with them any warning that they are not read.
    origin = {key_of(clip): listed.get(key_of(clip), {}) | row_of(clip) for clip in clips}
    for key, mark in picks_in((entry and entry.picked_in) or [], clips).items():
        origin[key][PICKED] = mark
    if not sheet:
        sheet = {key: row.copy() for key, row in origin.items()}
        desk.note(written=labels_of(origin), **{"given": labels_of(origin)} if from_origin else {})
    for text in (*said, *desk.take_downloads(sheet)):
        reporter.note(text)
    settings: Json = {"max_seconds": corpus.settings.max_seconds}
    if corpus.metric != run.cell.task.metrics[0].name:
        settings["metric"] = corpus.metric
    if any(clip.label or clip.transcript for clip in clips):  # else new labels may still tell it
        settings["task"] = corpus.task
    desk.note(settings=settings)
    if not from_origin:
        return sheet
    if corpus.sample:
        reporter.note("The table lists only the sample that --max-clips drew, and its labels.")
    units = [clip.unit for clip in clips] if corpus.split_by == "seeded" else None
    sheet = joined(origin, sheet, desk.notes.given, units)
    place = entry.model_dump(include=set(PLACE)) if entry else {"path": corpus.source}
    desk.note(given=labels_of(origin), origin=place)
    return sheet


def _pick(run: Run, sheet: Sheet, count: int, test_fraction: float) -> dict[int, str]:
    """Return how each of the cell's rows was picked, in the order to label them."""
    cell, how = run.cell, run.record.settings
    vectors = cell.layer(run.record.selected_layer)
    rows = [sheet.get(key_of(clip)) for clip in cell.clips]
    sounds = _sounds(vectors)
    done = np.array([row is not None and ("label" in row or PICKED in row) for row in rows])
    splits = np.array(["" if row is None else row.get("split", "train") for row in rows])
    _, classes = numbered([(row or {}).get("label", "") for row in rows])

    # The order rests on the audio alone, so every round goes on with one random sample.
    order = np.argsort([fingerprint([RANDOM, how.seed, clip.sha256]) for clip in cell.clips])
    order = order[(splits[order] != "") & ~np.isin(sounds[order], sounds[done])]
    order = order[np.sort(np.unique(sounds[order], return_index=True)[1])]
    free, test, validation = (order[splits[order] == name] for name in ("train", *HELD_OUT))
    learned, held = (int(np.sum((splits == name) & (classes >= 0))) for name in ("train", "test"))
    tested = min(len(test), share_for_test(count, learned, held, test_fraction))

    train = np.flatnonzero(splits == "train")
    known = classes[train] if cell.labels.values is None else classes[train].clip(max=0)
    wanted = np.isin(train, free), count - tested
    picked = train[pick_clips(vectors[train], known, *wanted, how.c, how.seed)]
    drawn = np.r_[test, validation][: count - len(picked)]
    kinds = {UNSURE if can_doubt(known) else SPREAD: picked.tolist(), RANDOM: drawn.tolist()}
    # Mixed evenly, so that a round which is left halfway has the best picks, and its test share.
    placed = [(n / len(own), row, kind) for kind, own in kinds.items() for n, row in enumerate(own)]
    return {row: kind for _, row, kind in sorted(placed, key=lambda one: one[0])}


def _sounds(vectors: NDArray) -> NDArray[np.intp]:
    """Number the clips so that identical audio, which has one vector, has one number."""
    firsts: dict[bytes, int] = {}
    digests = (hashlib.sha1(vector.tobytes()).digest() for vector in vectors)
    return np.array([firsts.setdefault(digest, row) for row, digest in enumerate(digests)])

"""The command `suggest`, and how `select` takes in the table that it writes."""

import glob
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from atlas.checks import counted
from atlas.cli.settings import OPTIONS, Request, identity
from atlas.config import parse_config
from atlas.corpora.formats import open_table
from atlas.corpora.listing import RANDOM, UNSURE
from atlas.corpora.roles import roles_of
from atlas.corpora.tables import sought
from atlas.errors import InputError
from atlas.files import absolute
from atlas.labelling.desk import DOWNLOADS, FOLDER, PLACE, Desk
from atlas.labelling.sheet import SUGGESTED, Sheet, labels_of, read_sheet
from atlas.report.progress import Display, printable
from atlas.workflow.guard import take_lock

if TYPE_CHECKING:
    from atlas.labelling.suggesting import Suggested


def suggest(
    results: Annotated[str, Argument(metavar="DIR", help="A results folder.")],
    encoder: Annotated[
        str | None,
        Option(
            "--encoder",
            "-e",
            metavar="ENCODER",
            help="Whose vectors pick the clips. The default is the best on validation.",
        ),
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Needed only when DIR holds several.")
    ] = None,
    count: Annotated[
        int, Option(metavar="N", min=1, help="How many clips, with those for test. 50 by default.")
    ] = 50,
) -> None:
    """Pick the clips most worth labelling, and write a table and a page to label them in."""
    from atlas.labelling import suggesting

    if not (folder := Path(absolute(results)) / "records").is_dir():
        raise InputError(f"{results} holds no record. Name the folder that select wrote to.")
    with take_lock(folder.parent, "command"):
        found = suggesting.suggest(folder.parent, encoder, dataset, count, Display())
    print(*map(printable, _said(found)), sep="\n")


def _said(found: "Suggested") -> Iterator[str]:
    record, desk, drawn = found.record, found.desk, found.picks.count(RANDOM)
    labels = Counter(row["label"] for row in found.sheet.values() if "label" in row)
    yield f"{record.dataset}: {labels.total():,} of {len(found.sheet):,} clips have a label."
    if curve := record.label_curve:
        yield f"{'labels':>8}  test {record.metric}"
        for point in curve.points:
            low, high = point.interval
            bar = "#" * round(20 * point.score)
            yield f"{point.labels:>8,}  {point.score:z.2f} ({low:z.2f} to {high:z.2f})  {bar}"
        yield curve.text
    how = "where the probe is unsure" if UNSURE in found.picks else "spread over the corpus"
    yield (
        f"Suggested {counted(len(found.picks), 'clip')}, by layer {record.selected_layer} of "
        f"{record.encoder}: {len(found.picks) - drawn:,} {how}, and {drawn:,} at random for test."
    )
    yield f"Page:  {desk.page}"
    yield f"Table: {desk.table}"
    yield "Label them in the page and save, or fill in the table's first rows. Then run:"
    yield f"  {found.command or 'your config again, with that table as the path of the dataset.'}"


def with_labels(request: Request, dry_run: bool) -> Request:
    """Let a dataset's table, or a copy of it, take the dataset's place. So may its origin again."""
    results, audio = Path(absolute(request.output)), Path(absolute(request.audio))
    name = parse_config({"datasets": [{"path": str(audio)}]}, OPTIONS).datasets[0].name
    desks = [Desk(results, file.stem) for file in sorted(results.glob(f"{FOLDER}/*.json"))]
    desk = next((one for one in desks if one.is_called(request.name or name)), None)
    if desk and identity(str(audio)) == identity(desk.notes.origin.get("path", "/")):
        Display().note(f"This run does not use the labels in {desk.table}. Name that to use them.")
        request = replace(request, name=desk.dataset, place=desk.notes.origin)
    elif desk and (moved := _take_in(request, audio, desk, dry_run)):
        request = moved
    elif len(desks) == 1 and _copy(request, audio, desks[0]):  # a new dataset, by its name
        desk, request = desks[0], replace(request, inherited=desks[0].notes.settings)
    if request.encoders:
        return request
    records = results.glob(
        f"records/*/{glob.escape(desk.dataset if desk else request.name or name)}.json"
    )
    if not (encoders := sorted(file.parent.name for file in records)):
        raise InputError("Name an encoder with -e, as in -e whisper-small.")
    return replace(request, encoders=encoders)


def _take_in(request: Request, audio: Path, desk: Desk, dry_run: bool) -> Request | None:
    """Bring the new labels into the dataset's table. Return None if `audio` is something else."""
    with take_lock(desk.table.parents[1], "command"):
        sheet, own = desk.read(), audio.resolve() == desk.table.resolve()
        copy = {} if own else _copy(request, audio, desk)
        if not (sheet and (own or copy)):
            return None
        said = [*desk.take_downloads(sheet)]
        if copy and not any(str(audio) in text for text in said):  # else it was one of those
            said.append(desk.take(sheet, copy, audio, whole=True))
        if said and not dry_run:
            desk.write(sheet)
    for text in said:
        Display().note(f"Without --dry-run: {text}" if dry_run else text)
    if labels_of(sheet) == desk.notes.written:
        Display().note(
            f"{desk.table} has no new label. If the page saved its table outside {DOWNLOADS}, "
            "name that file instead."
        )
    if copy:  # its columns have been read
        request = replace(request, label=None, columns={})
    place = dict.fromkeys(PLACE) | {"path": str(desk.table)}
    place["target"] = "target" if desk.notes.origin.get("target") else None
    request = replace(request, audio=str(desk.table), name=desk.dataset)
    return replace(request, place=place, inherited=desk.notes.settings)


def _copy(request: Request, audio: Path, desk: Desk) -> Sheet:
    """Return the rows of a table that began as the desk's, and none of any other."""
    roles = roles_of(request.columns, request.label)
    try:
        header = open_table(audio, sought(roles)).header
    except (InputError, OSError):  # listing it will say why, if it is no folder
        return {}
    copy = read_sheet(audio, roles) if SUGGESTED in header else {}
    return copy if copy and copy.keys() & desk.read().keys() else {}

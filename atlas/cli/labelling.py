"""The command `suggest`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from atlas.checks import counted
from atlas.corpora.listing import RANDOM, UNSURE
from atlas.errors import InputError
from atlas.files import absolute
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

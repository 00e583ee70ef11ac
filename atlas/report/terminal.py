"""A record as a table by layer."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from atlas.record import Record
from atlas.report.details import details
from atlas.report.glossary import TERMS
from atlas.report.progress import printable
from atlas.sentence import VALIDATION, title
from atlas.tasks import TASKS, metric_title

# The terms that it explains, where it uses them. The report explains more.
OF_THE_TABLE = ("participation ratio", "isotropy", "geometry score")
OF_THE_DETAILS = ("regime", "R1", "R2", "R3", "MSFS", "V")


def show_record(record: Record, console: Console) -> None:
    console.print()
    console.print(printable(title(record)), style="bold")
    for number, finding in enumerate(record.findings, 1):
        console.print(printable(f"{number}. {finding.text}"))
    if record.findings:
        console.print()
    console.print(_basis(record))
    console.print(_table(record), soft_wrap=False)
    headings = record.final.figures()
    shown = [name for name in OF_THE_TABLE if name.split()[0] in headings]
    console.print(_meanings(shown), style="dim", soft_wrap=False)
    console.print(_picks(record), soft_wrap=False)
    if record.confounds:
        console.print(record.confound_line)
    if record.label_curve and record.splits["train"].labelled < record.splits["train"].clips:
        console.print(record.label_curve.text)
    for line in warning_lines(record):
        console.print(printable(line), style="yellow")
    console.print(record.summary, style="bold")
    if lines := [printable(line) for line in details(record)]:
        console.print("\nDetails", style="bold")
        console.print(text := "\n".join(lines))
        used = [term.name for term in TERMS if term.name in OF_THE_DETAILS and term.is_in(text)]
        console.print(_meanings(used), style="dim", soft_wrap=False)


def warning_lines(record: Record) -> list[str]:
    """Return the warnings that neither a finding nor the summary gives."""
    said = [finding.text for finding in record.findings]
    return [f"Warning: {w}" for w in record.warnings if w not in said and w not in record.summary]


def _basis(record: Record) -> str:
    splits = [f"{n.clips} {split}" for split, n in record.splits.items() if n.clips]
    labelled = sum(n.labelled for n in record.splits.values())
    task = TASKS[record.task]
    text = f"{record.clips.used} {task.clip_words} ({', '.join(splits)}), {labelled} {task.known}."
    if record.sample:
        text += f" They are {record.sample.words}."
    if record.settings.max_seconds:
        text += f" At most {record.settings.max_seconds:g} s of each is read."
    if record.validated_by:
        text += f"\nScores are {metric_title(record)}. {VALIDATION[record.validated_by]}"
    if record.folds:
        text += f" A test score is the mean over {len(record.folds)} folds."
    return text


def _meanings(names: Sequence[str]) -> str:
    return " ".join(
        f"{t.name[0].upper()}{t.name[1:]}: {t.meaning}" for t in TERMS if t.name in names
    )


def _picks(record: Record) -> str:
    picks = [
        f"{name}={layer}{' (used)' if name == record.method else ''}"
        for name, layer in record.selectors.items()
        if layer is not None
    ]
    return f"Each selector's layer: {', '.join(picks)}."


def _table(record: Record) -> Table:
    columns = list(record.final.figures())
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("layer", *columns):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in record.layers:
        selected = row.layer == record.selected_layer
        table.add_row(
            f"{'> ' if selected else ''}{row.layer}",
            *(row.figures().get(heading, "") for heading in columns),
            style="bold green" if selected else None,
        )
    return table

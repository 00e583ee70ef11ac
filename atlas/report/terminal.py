"""A record as a table by layer."""

from rich import box
from rich.console import Console
from rich.table import Table

from atlas.files import Json
from atlas.report.findings import findings
from atlas.report.progress import printable
from atlas.report.sentence import METRIC_NAMES, title

# A heading, a key of the record's layers, and a format.
COLUMNS = [
    ("validation", "validation_score", "{:.3f}"),
    ("test", "test_score", "{:.3f}"),
    ("95% interval", "test_interval", "{0[0]:.2f}-{0[1]:.2f}"),
    ("test WER", "test_wer", "{:.3f}"),
    ("participation", "participation_ratio", "{:.1f}"),
    ("isotropy", "isotropy", "{:.3f}"),
    ("geometry", "geometry_score", "{:.2f}"),
]
WAYS = {
    "cross-validation": "validation is by cross-validation inside train",
    "validation split": "validation is on the validation split",
    "held-out clips": "validation and test are both on all held-out clips",
}


def show_record(record: Json, console: Console) -> None:
    console.print()
    console.print(printable(title(record)), style="bold")
    console.print(_basis(record))
    console.print(_table(record), soft_wrap=False)
    console.print(_picks(record), soft_wrap=False)
    for warning in record["warnings"]:
        console.print(printable(f"Warning: {warning}"), style="yellow")
    console.print(record["summary"], style="bold")
    for line in findings(record) if record["audit"] else ():
        console.print(printable(line))


def _basis(record: Json) -> str:
    splits = [f"{n['clips']} {split}" for split, n in record["splits"].items() if n["clips"]]
    labelled = sum(n["labelled"] for n in record["splits"].values())
    known = "transcribed" if record["metric"] == "cer" else "labelled"
    text = f"{record['clips']['used']} clips ({', '.join(splits)}), {labelled} {known}."
    if record["settings"]["max_seconds"]:
        text += f" At most {record['settings']['max_seconds']:g} s of each is read."
    if record["validated_by"]:
        text += f"\nScores are {METRIC_NAMES[record['metric']]}; {WAYS[record['validated_by']]}."
    if record["folds"]:
        text += f" A test score is the mean over {len(record['folds'])} folds."
    return text


def _picks(record: Json) -> str:
    picks = [
        f"{name}={layer}{' (used)' if name == record['method'] else ''}"
        for name, layer in record["selectors"].items()
        if layer is not None
    ]
    return f"Each selector's layer: {', '.join(picks)}."


def _table(record: Json) -> Table:
    columns = [column for column in COLUMNS if record["layers"][-1].get(column[1]) is not None]
    if record["layers"][-1].get("test_wer") is not None:  # else 80 columns would cut the scores
        columns = [column for column in columns if column[0] not in ("participation", "isotropy")]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("layer", *(column[0] for column in columns)):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in record["layers"]:
        selected = row["layer"] == record["selected_layer"]
        table.add_row(
            f"{'> ' if selected else ''}{row['layer']}",
            *("" if row[key] is None else form.format(row[key]) for _, key, form in columns),
            style="bold green" if selected else None,
        )
    return table

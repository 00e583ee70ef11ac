"""Score and geometry by layer."""

import textwrap

import matplotlib
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from atlas.analyses.geometry import min_max
from atlas.files import Json, StrPath, publish
from atlas.report.charts.choice import chosen_mark, score_name
from atlas.report.progress import printable
from atlas.report.sentence import title

BLUE, ORANGE, GREEN, RED, PINK = sns.color_palette("colorblind", 5)
LINE_LETTERS = 95


def save_figure(record: Json, path: StrPath) -> None:
    # A dollar sign in a dataset's name is not mathematics.
    with matplotlib.rc_context({**sns.axes_style("whitegrid"), "text.parse_math": False}):
        figure = draw_layers(record)
        with publish(path) as draft:
            figure.savefig(draft, format="png", dpi=150)


def draw_layers(record: Json) -> Figure:
    columns = {key: [row[key] for row in record["layers"]] for key in record["layers"][0]}
    scored = any(columns[f"{split}_score"][-1] is not None for split in ("validation", "test"))
    figure = Figure(figsize=(9, 6.5 if scored else 4.2), layout="constrained")
    panels = figure.subplots(2 if scored else 1, sharex=True, squeeze=False)[:, 0]
    if scored:
        _draw_scores(panels[0], record["layers"])
        panels[0].set_ylabel(score_name(record))
    _draw_geometry(panels[-1], columns)
    panels[-1].set(xlabel="layer", xticks=columns["layer"])
    ((label, layer),) = chosen_mark(record).items()
    for panel in panels:
        named = label if panel is panels[0] else None
        panel.axvline(layer, color="0.2", linestyle=":", label=named)
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    heading = textwrap.fill(printable(title(record)), LINE_LETTERS - 20)
    figure.suptitle(heading, x=0.01, ha="left", weight="bold")
    panels[0].set_title(textwrap.fill(record["summary"], LINE_LETTERS), loc="left", fontsize=9)
    return figure


def _draw_scores(panel: Axes, rows: list[Json]) -> None:
    """Where only some layers have scores, no line or band suggests the others'."""
    for split, colour, marker in (("test", BLUE, "o"), ("validation", ORANGE, "s")):
        if not (scored := [row for row in rows if row[f"{split}_score"] is not None]):
            continue
        layers, scores = ([row[key] for row in scored] for key in ("layer", f"{split}_score"))
        line = "-" if len(scored) == len(rows) else ""
        sns.lineplot(x=layers, y=scores, ax=panel, c=colour, marker=marker, ls=line, label=split)
        if split == "test":
            low, high = zip(*(row["test_interval"] for row in scored), strict=True)
            draw = panel.fill_between if line else panel.vlines
            draw(
                layers, low, high, color=BLUE, alpha=0.15, lw=0 if line else 9, label="95% interval"
            )


def _draw_geometry(panel: Axes, columns: Json) -> None:
    for label, values, style in (
        ("geometry score", columns["geometry_score"], {"c": GREEN, "marker": "o"}),
        ("participation ratio", min_max(columns["participation_ratio"]), {"c": RED, "ls": "--"}),
        ("isotropy", min_max(columns["isotropy"]), {"c": PINK, "ls": "-."}),
    ):
        sns.lineplot(x=columns["layer"], y=values, ax=panel, label=label, **style)
    panel.set_ylabel("geometry, scaled over layers")

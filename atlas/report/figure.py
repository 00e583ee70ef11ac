"""Score and geometry by layer."""

import textwrap

import matplotlib
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from atlas.analyses.geometry import min_max
from atlas.files import Json, StrPath, publish
from atlas.report.progress import printable
from atlas.report.sentence import METRIC_NAMES, title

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
    scored = any(columns[f"{split}_score"][0] is not None for split in ("validation", "test"))
    figure = Figure(figsize=(9, 6.5 if scored else 4.2), layout="constrained")
    panels = figure.subplots(2 if scored else 1, sharex=True, squeeze=False)[:, 0]
    if scored:
        _draw_scores(panels[0], columns)
        panels[0].set_ylabel(METRIC_NAMES[record["metric"]])
    _draw_geometry(panels[-1], columns)
    panels[-1].set(xlabel="layer", xticks=columns["layer"])
    layer = record["selected_layer"]
    label = f"{'proposed' if record['proposal'] else 'selected'}: layer {layer}"
    for panel in panels:
        named = label if panel is panels[0] else None
        panel.axvline(layer, color="0.2", linestyle=":", label=named)
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    heading = textwrap.fill(printable(title(record)), LINE_LETTERS - 20)
    figure.suptitle(heading, x=0.01, ha="left", weight="bold")
    panels[0].set_title(textwrap.fill(record["summary"], LINE_LETTERS), loc="left", fontsize=9)
    return figure


def _draw_scores(panel: Axes, columns: Json) -> None:
    layers = columns["layer"]
    if columns["test_score"][0] is not None:
        sns.lineplot(x=layers, y=columns["test_score"], ax=panel, c=BLUE, marker="o", label="test")
        low, high = zip(*columns["test_interval"], strict=True)
        panel.fill_between(layers, low, high, color=BLUE, alpha=0.15, lw=0, label="95% interval")
    if columns["validation_score"][0] is not None:
        scores = columns["validation_score"]
        sns.lineplot(x=layers, y=scores, ax=panel, c=ORANGE, marker="s", label="validation")


def _draw_geometry(panel: Axes, columns: Json) -> None:
    for label, values, style in (
        ("geometry score", columns["geometry_score"], {"c": GREEN, "marker": "o"}),
        ("participation ratio", min_max(columns["participation_ratio"]), {"c": RED, "ls": "--"}),
        ("isotropy", min_max(columns["isotropy"]), {"c": PINK, "ls": "-."}),
    ):
        sns.lineplot(x=columns["layer"], y=values, ax=panel, label=label, **style)
    panel.set_ylabel("geometry, scaled over layers")

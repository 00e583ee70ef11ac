"""The charts of a cell's depth study."""

from collections.abc import Iterator

from atlas.files import Json
from atlas.report.charts import Chart, Matrix, Plot, known, series
from atlas.report.charts.choice import chosen_mark
from atlas.report.rows import Tables, groups, mean


def depth_charts(record: Json, tables: Tables) -> Iterator[Chart]:
    matrix = [[row["cka"] for row in own] for _, own in groups(tables["cka"], "layer")]
    layers = list(map(str, range(len(matrix))))
    yield Matrix(
        "CKA between layers",
        "1 means that two layers arrange the clips alike. The baseline is 0, which unrelated "
        "layers give however wide they are.",
        "layer",
        "layer",
        layers,
        layers,
        matrix,
        (0, 1),
    )
    yield Plot(
        "lines",
        "Velocity",
        "How much the block before each layer rearranges the clips. A peak above the mean marks "
        "where the representation turns.",
        "layer",
        "1 - CKA with the layer before",
        [series("velocity", tables["velocity"], "next_layer", "velocity", 0)],
        known({"mean over the blocks": mean(tables["velocity"], "velocity")}),
        chosen_mark(record),
    )
    yield Plot(
        "lines",
        "Descriptor retention",
        "How well each family of classical descriptors can be read back from a layer. A falling "
        "line is something that the encoder discards.",
        "layer",
        "held-out R²",
        [
            series(family, own, "layer", "r2", look)
            for look, (family, own) in enumerate(groups(tables["retention"], "family"))
        ],
        {"predicting the mean": 0.0},
        chosen_mark(record),
    )

"""The charts of a cell's choice of layer, which need no audit."""

from collections.abc import Iterator, Sequence

from atlas.analyses.geometry import min_max
from atlas.record import Layer, Record
from atlas.report.charts import (
    Chart,
    Plot,
    Point,
    Series,
    chosen_mark,
    known,
    score_name,
    series,
)
from atlas.report.rows import FLOPS, flop_unit, operations
from atlas.report.study import CellResults
from atlas.sentence import ranges, validation_name
from atlas.tasks import TASKS


def on_test(x: object, row: Layer) -> Point:
    low, high = row.test_interval or (None, None)
    return x, row.test_score, low, high


def _without_scores(record: Record) -> list[int]:
    """Return no layer where none has a score."""
    bare = [r.layer for r in record.layers if r.validation_score is None and r.test_score is None]
    return bare if len(bare) < len(record.layers) else []


def headless(record: Record) -> str:
    """Say why some layers have no score, if others have."""
    if not (bare := _without_scores(record)):
        return ""
    task, layers = TASKS[record.task], f"Layer{'s' * (len(bare) > 1)} {ranges(bare)}"
    return f"{layers} got no {task.head_name}, and so no score. {task.without_head}"


def record_picks(record: Record) -> list[Point]:
    head = TASKS[record.task].head_name
    bare = {n: f"{n}, no {head}" for n in _without_scores(record)}
    picks = [(name, n) for name, n in record.selectors.items() if n is not None]
    return [on_test(f"{name}: {bare.get(n, f'layer {n}')}", record.layers[n]) for name, n in picks]


def by_operations(cell: CellResults, name: str, look: int, unit: str) -> Series:
    counts = (count / FLOPS[unit] for count in cell.operations)
    return series(name, look, map(on_test, counts, cell.record.layers))


def choice_charts(cell: CellResults, picks: Sequence[Point]) -> Iterator[Chart]:
    record, rows = cell.record, cell.record.layers
    final = known({"final layer, test": record.final.test_score})
    descriptors = known(
        {"classical descriptors": record.audit.baseline_score if record.audit else None}
    )
    folds = " in each fold" if record.folds else ""
    yield Plot(
        "lines",
        "Score by layer",
        f"{_roles(record)} {headless(record)}".strip(),
        "layer",
        score_name(record),
        [
            series("test", 0, [on_test(row.layer, row) for row in rows]),
            series(validation_name(record), 1, [(r.layer, r.validation_score) for r in rows]),
        ],
        final | descriptors | known({record.BASELINE: record.baseline_score}),
        chosen_mark(record),
    )
    yield Plot(
        "rows",
        "Each selector's pick",
        f"The test score of the layer that each one picks{folds}. '{record.method}' was used. "
        "To choose another from this chart would be to choose on test.",
        "selector",
        score_name(record),
        [series("test", 0, picks)],
        final,
    )
    if curve := record.label_curve:
        yield Plot(
            "lines",
            "Score against labels",
            f"The selected layer's probe, on random parts of train's labels. {curve.text}",
            "labels in train",
            score_name(record),
            [
                series(
                    "test",
                    0,
                    [(p.labels, p.score, p.interval[0], p.interval[1]) for p in curve.points],
                )
            ],
            known({record.BASELINE: record.baseline_score}),
        )
    yield _geometry(record)
    counts = cell.operations
    unit = flop_unit(counts[-1])
    yield Plot(
        "lines",
        "Score against cost",
        "Each point is a cut at a layer. The whole encoder takes "
        f"{operations(counts[-1])} for a train clip of the mean length.",
        f"{unit} a clip",
        score_name(record),
        [by_operations(cell, "test", 0, unit)],
        final,
        dict.fromkeys(chosen_mark(record), counts[record.selected_layer] / FLOPS[unit]),
    )


def _roles(record: Record) -> str:
    """Say what each line that is drawn is for."""
    if record.protocol == "paper":
        return "Under protocol 'paper' the same clips choose and score, which flatters the peak."
    said = []
    if record.final.validation_score is not None:
        said.append(f"The layers are compared by {validation_name(record)}.")
    if record.final.test_score is not None:
        said.append("Test chooses nothing, and has its 95% interval.")
    return " ".join([*said, "A layer is worth reading where it beats the final one."])


def _geometry(record: Record) -> Plot:
    rows = record.layers
    measures = {
        "geometry score": [row.geometry_score for row in rows],
        "participation ratio, scaled": min_max([r.participation_ratio for r in rows]).tolist(),
        "isotropy, scaled": min_max([row.isotropy for row in rows]).tolist(),
    }
    return Plot(
        "lines",
        "Geometry",
        "How widely a layer spreads the clips, without labels. Its peak is geometry's proposal, "
        "which cannot know your task.",
        "layer",
        "scaled over the layers",
        [
            series(name, n + 2, enumerate(values))
            for n, (name, values) in enumerate(measures.items())
        ],
        {"final layer's score": record.final.geometry_score},
        chosen_mark(record),
    )

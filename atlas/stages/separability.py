"""How far apart each layer holds the classes, and what goes with its score."""

from dataclasses import dataclass

from atlas.analyses.probes import steady_fits
from atlas.analyses.separability import Separability, measure_separability, proxy_units
from atlas.analyses.similarity import correlation
from atlas.results import CELL, SCORED, CellAnalysis, Columns, Model, NotApplicable
from atlas.stages.geometry import GeometryResult
from atlas.stages.probes import ProbesResult
from atlas.stages.shared.cells import Cell


class SeparabilityRow(Model, Separability):
    alignment_is_proxy: bool
    targets: int


@dataclass(frozen=True)
class Correlation:
    measure: str
    r: float | None


class SeparabilityResult(CellAnalysis):
    separability: list[SeparabilityRow]
    correlations: list[Correlation]

    TABLES = (
        Columns("separability", SeparabilityRow, f"{CELL} *"),
        Columns("correlations", Correlation, f"{CELL} * {SCORED}"),
    )


@steady_fits()
def separability(
    cell: Cell,
    geometry: GeometryResult,
    probes: ProbesResult,
    ridge: float,
    units: int,
    seed: int,
) -> SeparabilityResult:
    classes, targets = cell.labels.by_class().classes[cell.train], cell.targets[cell.train]
    if not ((classed := (classes >= 0).any()) or probes.test):
        raise NotApplicable(cell.task.without_classes)
    measures: dict[str, list] = {
        "participation_ratio": geometry.participation_ratio,
        "isotropy": geometry.isotropy,
        "concentration": geometry.concentration,
        "geometry_score": geometry.geometry_score,
    }
    rows = []
    if classed:
        if proxy := len(set(targets) - {-1}) < 2:
            targets = proxy_units(cell.layer(cell.store.layers[-1])[cell.train], units, seed)
        groups, count = cell.labels.units[cell.train], len(set(targets) - {-1})
        found = measure_separability(cell.train_layers(), classes, targets, ridge, seed, groups)
        measures["fisher"] = [row.fisher for row in found]
        measures["alignment_proxy" if proxy else "alignment"] = [row.alignment for row in found]
        rows = [SeparabilityRow(**vars(r), alignment_is_proxy=proxy, targets=count) for r in found]
    return SeparabilityResult(
        separability=rows,
        correlations=[
            Correlation(name, correlation(values, probes.test.scores))
            for name, values in measures.items()
            if probes.test
        ],
        **probes.made(ridge=ridge, units=units, seed=seed),
    )

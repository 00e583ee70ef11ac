"""From a row for each seed to means and spreads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev

from atlas.files import Json


def by_keys(rows: Iterable[Json], keys: Sequence[str]) -> list[list[Json]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, keys))].append(row)
    return list(groups.values())


def spread(rows: Sequence[Json], measures: Iterable[str]) -> Iterator[Json]:
    """rows: of two seeds or more. A measure that some seed lacks gets a count, and no mean."""
    for measure in measures:
        values = [row[measure] for row in rows if row.get(measure) is not None]
        found = {"measure": measure, "seeds": len(rows), "seeds_with_value": len(values)}
        if len(values) == len(rows):
            found |= {"mean": fmean(values), "sd": stdev(values)}
            found |= {"min": min(values), "max": max(values)}
        yield found


def layer_means(rows: Sequence[Json]) -> list[Json]:
    """Return one row for each layer. `sd` has the measures that differ between seeds."""
    means = []
    for group in by_keys(rows, ["layer"]):
        first = {key: value for key, value in group[0].items() if key != "seed"}
        varied = [k for k in first if any(row[k] != first[k] for row in group)]
        words = [k for k in varied if isinstance(first[k], str)]
        first |= {k: " or ".join(sorted({row[k] for row in group})) for k in words}
        found = list(spread(group, [k for k in varied if k not in words]))
        first |= {one["measure"]: one.get("mean") for one in found}
        deviations = {one["measure"]: one.get("sd") for one in found}
        means.append(first | {"seeds": len(group), "sd": deviations})
    return means

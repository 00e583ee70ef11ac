"""Results as rows, which the pages, the charts and the papers' tables are made from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from atlas.files import Json

Rows = Sequence[Json]
Tables = Mapping[str, Rows]  # the tidy tables by name, with no rows where nothing was audited
MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Table:
    """A table for people to read. Every cell is text."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Study:
    """The whole grid. Every cell has a record, and the audited ones have the rest."""

    records: Rows
    corpora: Mapping[str, Json]
    costs: Mapping[tuple[str, ...], Sequence[float]]  # of each cell's layers, as shares
    tables: Tables
    catalogues: Rows = ()

    @property
    def names(self) -> dict[str, str]:
        """Return what each encoder is called, with Whisper's window."""
        return {record["encoder"]: encoder_name(record) for record in self.records}

    @property
    def classified(self) -> Rows:
        return [r for r in self.records if r["metric"] != "cer" and r["score"] is not None]

    @property
    def audited(self) -> Rows:
        """Return the audited cells that have class scores."""
        return [record for record in self.classified if record["audit"]]

    def cost(self, record: Json, layer: int | None = None) -> float:
        """Return the share of the operations up to a layer, by default the selected one."""
        layer = record["selected_layer"] if layer is None else layer
        return self.costs[record["encoder"], record["dataset"]][layer]

    def at_selected(self, table: str, record: Json) -> Rows:
        """Return a cell's rows for its selected layer, of the first seed."""
        cell = {key: record[key] for key in ("encoder", "dataset")}
        return first_seed(where(self.tables[table], **cell, layer=record["selected_layer"]))

    def features(self, record: Json) -> Rows:
        """Return the SAE features of a cell's selected layer, if it was audited."""
        found = where(self.catalogues, encoder=record["encoder"], dataset=record["dataset"])
        layers = [layer for catalogue in found for layer in catalogue.get("layers", [])]
        chosen = where(layers, layer=record["selected_layer"])
        return [feature for layer in chosen for feature in layer["features"]]


def encoder_name(record: Json) -> str:
    window = record["settings"]["whisper_window"]
    return f"{record['encoder']} ({window})" if window else record["encoder"]


def where(rows: Iterable[Json], **wanted: object) -> list[Json]:
    return [row for row in rows if all(row.get(key) == x for key, x in wanted.items())]


def one(rows: Iterable[Json], **wanted: object) -> Json:
    """Return the first row that matches, or an empty one."""
    return next(iter(where(rows, **wanted)), {})


def groups(rows: Rows, key: str) -> Iterator[tuple]:
    """Yield each value of `key` with its rows, in order of appearance."""
    for value in dict.fromkeys(row.get(key) for row in rows):
        yield value, where(rows, **{key: value})


def first_seed(rows: Rows) -> Rows:
    return where(rows, seed=rows[0].get("seed")) if rows else []


def mean(rows: Rows, key: str) -> float | None:
    """A mean of only the values that exist would pass for one of them all."""
    values = [row[key] for row in rows if row.get(key) is not None]
    return fmean(values) if rows and len(values) == len(rows) else None


def figure(value: object, form: str = "z.3f") -> str:
    if isinstance(value, float):
        return format(value, form)
    return MISSING if value is None else str(value)


def with_interval(value: object, low: object, high: object, *, form: str = "z.3f") -> str:
    ends = "" if low is None else f" ({figure(low, form)} to {figure(high, form)})"
    return figure(value, form) + ends

"""From the records and metric files of the audited cells to tidy CSV tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from atlas.corpora.clips import write_csv
from atlas.files import Json, StrPath, read_json
from atlas.report.columns import SEEDED, TABLES
from atlas.stages.audit.seeds import by_keys, spread

DIGITS = 6  # significant

Row = tuple[str, Json]  # a table's name, and cells by column


def make_tables(
    out: Mapping[str, StrPath],
    *,
    records: Sequence[StrPath],
    costs: Sequence[StrPath],
    analyses: Sequence[StrPath],
) -> None:
    """records and costs: one of each for every cell, in the same order."""
    tables = tidy_rows(*(list(map(read_json, paths)) for paths in (records, costs, analyses)))
    for name, columns in TABLES.items():
        cells = ([cell_text(row.get(column)) for column in columns] for row in tables[name])
        write_csv(Path(out[name]), columns, cells)


def tidy_rows(
    decided: Sequence[Json], costs: Sequence[Json], analyses: Iterable[Json]
) -> dict[str, list[Json]]:
    rows: list[Row] = []
    for record, cost in zip(decided, costs, strict=True):
        rows += _named(record, _record_rows(record, cost))
    seen = set()
    for content in analyses:
        about = tuple(map(content.get, ("analysis", "encoder", "dataset", "layer")))
        if about not in seen:  # two roles may be one layer
            rows += _named(content, _analysis_rows(content))
        seen.add(about)
    rows += list(_spreads(rows))
    windows = {record["encoder"]: record["settings"]["whisper_window"] for record in decided}
    how = {r["dataset"]: {key: r[key] for key in ("metric", "protocol")} for r in decided}
    tables: dict[str, list[Json]] = {name: [] for name in TABLES}
    for name, row in rows:
        row = {"whisper_window": windows.get(row.get("encoder")), **row}
        row["other_whisper_window"] = windows.get(row.get("other_encoder"))
        tables[name].append(how.get(row.get("dataset"), {}) | row)
    return tables


def _named(content: Json, rows: Iterator[Row]) -> Iterator[Row]:
    names = {
        key: content[key] for key in ("encoder", "dataset", "layer", "protocol") if key in content
    }
    protocols = {source["settings"]["protocol"] for source in content.get("sources", {}).values()}
    for table, row in rows:
        row = names | row
        yield table, row if row.get("dataset") else row | {"protocol": sorted(protocols)}


def _record_rows(record: Json, cost: Json) -> Iterator[Row]:
    ends = _ends("score", record["score_interval"]) | _ends("gain", record["gain_interval"])
    yield "choices", record | ends | {"cost": record["audit"]["cost"]}
    for layer, row in enumerate(record["layers"]):
        score = {"score": row["test_score"], **_ends("score", row["test_interval"])}
        yield "layers", {**row, **score, "depth": layer / record["final_layer"]}
        spent = {key: cost[key][layer] for key in ("operations", "cost", "seconds", "time_share")}
        yield "cost", {"layer": layer, **spent, "device": cost["device"]}
    for analysis, reason in record["audit"]["skipped"].items():
        yield "skipped", {"analysis": analysis, "reason": reason}


def _analysis_rows(content: Json) -> Iterator[Row]:
    for table in TABLES:
        if isinstance(content.get(table), list):
            yield from ((table, row) for row in content[table])
    yield from (("cka", row) for row in _unfolded(content.get("matrix", [])))
    for layer, speed in enumerate(content.get("velocity_by_layer", [])):
        yield "velocity", {"layer": layer, "next_layer": layer + 1, "velocity": speed}
    for pair in content.get("profile_similarity", []):
        yield from (("cka_across", pair | row) for row in _unfolded(pair["matrix"]))


def _spreads(rows: Sequence[Row]) -> Iterator[Row]:
    for table, (keys, measures) in SEEDED.items():
        keys = ["encoder", "dataset", "layer", *keys]
        for group in by_keys((row for name, row in rows if name == table), keys):
            about = {"table": table, **{key: group[0][key] for key in keys}}
            if len(group) > 1:
                yield from (("spread", about | found) for found in spread(group, measures))


def _unfolded(matrix: list[list[float | None]]) -> Iterator[Json]:
    for layer, values in enumerate(matrix):
        yield from ({"layer": layer, "other_layer": n, "cka": x} for n, x in enumerate(values))


def _ends(name: str, interval: list[float] | None) -> Json:
    return dict(zip((f"{name}_low", f"{name}_high"), interval or (), strict=False))


def cell_text(value: object) -> str:
    if isinstance(value, float):  # with no exponent, and with 0 for rounding's leftovers
        plain = round(value, 12) + 0.0
        return np.format_float_positional(plain, DIGITS, fractional=False, trim="-")
    if isinstance(value, list):
        return "; ".join(map(cell_text, value))
    return "" if value is None else str(value)

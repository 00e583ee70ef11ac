"""From the results of the audited cells to tidy CSV tables, with a row for each measurement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from atlas.files import Files, Json
from atlas.record import Record
from atlas.results import CELL, LAYER, SCORED, Analysis, Columns, Comparison, Model, of_kind
from atlas.spreadsheets import write_table
from atlas.stages.cost import CostResult
from atlas.stages.shared.calling import result_type
from atlas.stages.shared.seeds import Spread, spread

SCORE = "score score_low score_high"
# A record and its cost give these. The others are declared by the analyses' results.
CHOICES = Columns(
    "choices",
    Record,
    f"{CELL} selected_layer final_layer method proposal {SCORE} gain gain_low gain_high cost "
    f"{SCORED}",
)
LAYERS = Columns(
    "layers",
    Record,
    f"{LAYER} depth validation_score {SCORE} participation_ratio isotropy concentration "
    f"geometry_score evidence {SCORED}",
)
COST = Columns("cost", CostResult, f"{LAYER} operations cost seconds time_share device")
SKIPPED = Columns("skipped", Record, f"{CELL} analysis reason")
SPREAD = Columns("spread", Spread, f"{LAYER} table model threshold class corruption strength *")


def tables(
    files: Files,
    stages: list[str],
    records: list[Record],
    costs: list[CostResult],
    analyses: list[Analysis],
) -> None:
    """records and costs: one of each for every cell, in the same order.

    stages: those of the analyses. One that has no result still gets its tables, with no rows.
    """
    paths = {Path(path).stem: path for path in files}
    kinds = map(result_type, stages)
    declared = [
        CHOICES,
        LAYERS,
        COST,
        SKIPPED,
        SPREAD,
        *(one for kind in kinds for one in kind.TABLES),
    ]
    rows: dict[Columns, list[Json]] = defaultdict(list)
    for record, cost in zip(records, costs, strict=True):
        for table, row in _record_rows(record, cost):
            rows[table].append({"encoder": record.encoder, "dataset": record.dataset} | row)
    for result in of_kind(analyses, Analysis):
        for table in result.TABLES:
            rows[table] += _analysis_rows(result, getattr(result, table.name))
    by_name = {table.name: table for table in declared}
    if lone := by_name.keys() ^ paths.keys():
        raise TypeError(f"The table {min(lone)} needs its file in a rule, and its Columns.")
    for table in (by_name[name] for name in paths if name != SPREAD.name):
        write_table(paths[table.name], frame := tidy(table, rows[table], records))
        rows[SPREAD] += _spread_rows(table, frame) if table.seeded else ()
    write_table(paths[SPREAD.name], tidy(SPREAD, rows[SPREAD], records))


def tidy(table: Columns, rows: Iterable[Json], records: Sequence[Record]) -> pd.DataFrame:
    """Give each row its dataset's metric and protocol, and its encoders' options.

    If any dataset is a sample, a last column has the size of its whole corpus.
    """
    scored: Json = {r.dataset: {"metric": r.metric, "protocol": r.protocol} for r in records}
    samples = {r.dataset: {"sample_of": r.sample.of} for r in records if r.sample}
    scored |= {name: scored[name] | sample for name, sample in samples.items()}
    header = [*table.header, *(["sample_of"] if samples and "dataset" in table.header else [])]
    options = {record.encoder: record.settings.options.stored() for record in records}

    def context(row: Mapping) -> Json:
        others = {
            f"other_{key}": x for key, x in options.get(row.get("other_encoder", ""), {}).items()
        }
        return (
            scored.get(row.get("dataset", ""), {})
            | options.get(row.get("encoder", ""), {})
            | others
        )

    return pd.DataFrame([context(row) | row for row in rows], columns=header, dtype=object)


def _record_rows(record: Record, cost: CostResult) -> Iterator[tuple[Columns, Json]]:
    ends = _ends("score", record.score_interval) | _ends("gain", record.gain_interval)
    yield CHOICES, vars(record) | ends | {"cost": cost.cost[record.selected_layer]}
    for row in record.layers:
        score = {"score": row.test_score, **_ends("score", row.test_interval)}
        yield LAYERS, vars(row) | score | {"depth": row.layer / record.final_layer}
    spent = pd.DataFrame(cost.model_dump(include={*COST.header})).rename_axis("layer")
    yield from ((COST, row) for row in spent.reset_index().to_dict("records"))
    for analysis, reason in record.audit.skipped.items() if record.audit else ():
        yield SKIPPED, {"analysis": analysis, "reason": reason}


def _analysis_rows(result: Analysis, rows: Iterable[object]) -> Iterator[Json]:
    about = result.model_dump(include={*LAYER.split(), "protocol"}, exclude_unset=True)
    made = result.sources.values() if isinstance(result, Comparison) else ()
    protocols = sorted({source.settings.as_dict()["protocol"] for source in made})
    for row in rows:
        cells = about | (row.as_dict() if isinstance(row, Model) else vars(row))
        yield cells if cells.get("dataset") else cells | {"protocol": protocols}


def _spread_rows(table: Columns, frame: pd.DataFrame) -> Iterator[Json]:
    keys = f"{LAYER} {table.keys}".split()
    for _, seeds in frame.groupby(keys, sort=False, dropna=False):
        if len(seeds) > 1:
            about = {"table": table.name, **seeds[keys].iloc[0].to_dict()}
            yield from (about | vars(one) for one in spread(seeds, table.seeded.split()))


def _ends(name: str, interval: list[float] | None) -> Json:
    return dict(zip((f"{name}_low", f"{name}_high"), interval or (), strict=False))

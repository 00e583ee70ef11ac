"""From the records of the speech cells to their two tables."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from atlas.analyses.error_rates import relative_reduction
from atlas.corpora.clips import write_csv
from atlas.files import Json, StrPath, read_json
from atlas.report.columns import SPEECH_TABLES
from atlas.stages.tables import cell_text

MEANS = ("geometry_cer", "final_cer")


def make_speech_tables(
    *, records: Sequence[StrPath], profiles: Sequence[StrPath], **out: StrPath
) -> None:
    """records and profiles: one of each for every cell, in the same order."""
    decided = list(map(read_json, records))
    pairs = zip(decided, map(read_json, profiles), strict=True)
    heads = [_about(record) | row for record, profile in pairs for row in profile.get("asr", [])]
    rows = {"asr": heads, "asr_proposals": proposal_rows(decided)}
    for name, columns in SPEECH_TABLES.items():
        cells = ([cell_text(row.get(column)) for column in columns] for row in rows[name])
        write_csv(out[name], columns, cells)


def proposal_rows(records: Sequence[Json]) -> list[Json]:
    rows = [_about(record) | _proposal(record) for record in records]
    return [*rows, *mean_rows(rows)]


def _about(record: Json) -> Json:
    names = {key: record[key] for key in ("encoder", "dataset")}
    return names | {"whisper_window": record["settings"]["whisper_window"]}


def _proposal(record: Json) -> Json:
    proposed, found = record["selectors"]["geometry"], record["geometry_proposal"] or {}
    low, high = found.get("reduction_interval") or (None, None)
    scores = [row["test_score"] for row in record["layers"]]
    heads = [record["layers"][layer].get("converged") for layer in (proposed, -1)]
    return {
        "geometry_layer": proposed,
        "geometry_cer": scores[proposed],
        "final_cer": scores[-1],
        "relative_reduction": found.get("reduction"),
        "reduction_low": low,
        "reduction_high": high,
        "held": found.get("held"),
        "converged": None if None in heads else all(heads),
        "selected_layer": record["selected_layer"],
        "selected_cer": record["score"],
    }


def mean_rows(rows: Sequence[Json]) -> Iterator[Json]:
    """Yield the means over each encoder's datasets, and over all. A reduction is of the means."""
    rows = [row for row in rows if None not in map(row.get, MEANS)]
    for encoder in [*dict.fromkeys(row["encoder"] for row in rows), None]:
        own = [row for row in rows if encoder in (None, row["encoder"])]
        if len(own) > 1:
            means = {name: fmean(row[name] for row in own) for name in MEANS}
            selected = [row["selected_cer"] for row in own]  # a method may pick a headless layer
            chosen = {"selected_cer": None if None in selected else fmean(selected)}
            reduction = relative_reduction(means["geometry_cer"], means["final_cer"])
            improved = sum(row["geometry_cer"] < row["final_cer"] for row in own)
            counts = {"cells": len(own), "improved": improved}
            window = {"whisper_window": encoder and own[0].get("whisper_window")}
            yield (
                {"encoder": encoder, "relative_reduction": reduction}
                | means
                | chosen
                | counts
                | window
            )

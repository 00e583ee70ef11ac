"""From a cell's metric files to its record."""

from atlas.files import StrPath, read_json, write_json
from atlas.record import build_record
from atlas.report.sentence import summary


def make_record(
    encoder: str,
    dataset: str,
    out: StrPath,
    *,
    corpus: StrPath,
    geometry: StrPath,
    probes: StrPath,
    selection: StrPath,
) -> None:
    record = build_record(encoder, dataset, *map(read_json, (corpus, geometry, probes, selection)))
    write_json(out, {"summary": summary(record), **record})

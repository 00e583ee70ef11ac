"""From a cell's metric files to its record."""

from collections.abc import Sequence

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
    audit: Sequence[StrPath] = (),
) -> None:
    """audit: the cell's audit.json, if it has been audited."""
    record = build_record(encoder, dataset, *map(read_json, (corpus, geometry, probes, selection)))
    record["audit"] = None
    for digest in map(read_json, audit):
        record |= {"audit": digest["audit"], "warnings": record["warnings"] + digest["warnings"]}
    write_json(out, {"summary": summary(record), **record})

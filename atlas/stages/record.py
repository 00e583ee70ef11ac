"""From a cell's metric files to its record."""

from collections.abc import Sequence

from atlas.files import StrPath, read_json, write_json
from atlas.record import build_record
from atlas.report.sentence import summary
from atlas.speech_record import with_recognition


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
    recognition: Sequence[StrPath] = (),
) -> None:
    """audit and recognition: the cell's file of that name, if it has one."""
    record = build_record(encoder, dataset, *map(read_json, (corpus, geometry, probes, selection)))
    if record["task"] == "transcribe":
        record = with_recognition(record, next(map(read_json, recognition), None))
    record["audit"] = None
    for digest in map(read_json, audit):
        record |= {"audit": digest["audit"], "warnings": record["warnings"] + digest["warnings"]}
    write_json(out, {"summary": summary(record), **record})

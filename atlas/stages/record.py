"""From a cell's metric files to its record."""

from collections.abc import Sequence

from atlas.files import Json, StrPath, read_json, write_json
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
    contents = list(map(read_json, (corpus, geometry, probes, selection)))
    digests, heads = (list(map(read_json, paths)) for paths in (audit, recognition))
    write_json(out, assemble_record(encoder, dataset, contents, digests, heads))


def assemble_record(
    encoder: str,
    dataset: str,
    contents: Sequence[Json],
    audit: Sequence[Json],
    recognition: Sequence[Json],
) -> Json:
    """contents: of the corpus, the geometry, the probes and the selection."""
    record = build_record(encoder, dataset, *contents)
    if record["task"] == "transcribe":
        record = with_recognition(record, next(iter(recognition), None))
    record["audit"] = None
    for digest in audit:
        record |= {"audit": digest["audit"], "warnings": record["warnings"] + digest["warnings"]}
    return {"summary": summary(record), **record}

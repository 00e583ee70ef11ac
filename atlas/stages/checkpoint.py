"""Fetching a checkpoint once, and noting exactly which one it was."""

from dataclasses import fields

from atlas.encoders.checkpoints import Checkpoint, fetch_checkpoint
from atlas.files import StrPath, read_json, write_json
from atlas.report.progress import Reporter


def make_checkpoint(
    source: str, revision: str | None, out: StrPath, reporter: Reporter, adapter: str | None = None
) -> None:
    task = f"Fetching {source}"
    reporter.progress(task, 0, 1)
    write_json(out, fetch_checkpoint(source, revision, adapter).as_json())
    reporter.progress(task, 1, 1)


def read_checkpoint(path: StrPath) -> Checkpoint:
    content = read_json(path)
    return Checkpoint(**{f.name: content[f.name] for f in fields(Checkpoint) if f.name in content})

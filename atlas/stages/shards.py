"""A large corpus: separate jobs fill the cache, and one more assembles the store from it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from atlas.corpora.clips import read_clips
from atlas.errors import RunError
from atlas.files import StrPath, read_json, write_json
from atlas.report.progress import Reporter
from atlas.stores.activations import write_store
from atlas.stores.cache import ClipCache


def make_shard(
    title: str,
    *,
    clips: StrPath,
    shard: int,
    shards: int,
    receipt: StrPath,
    reporter: Reporter,
    **extraction: Any,
) -> None:
    """shard: counts from 1. receipt: gets what `assemble` needs to find the vectors."""
    from atlas.stages.extract import Extractor, fill_cache  # assembling needs no torch

    # Runs of rows, so that a shard reads few of the cache's parts. Identical audio counts once.
    rows = list({clip.sha256: clip for clip in read_clips(clips)}.values())
    rows = rows[len(rows) * (shard - 1) // shards : len(rows) * shard // shards]
    extractor = Extractor(**extraction)
    cached = fill_cache(title, extractor, rows, reporter)
    write_json(receipt, {"identity": cached.identity, "provenance": extractor.provenance})


def assemble(
    title: str, *, clips: StrPath, receipts: Sequence[StrPath], cache: StrPath, store: StrPath
) -> None:
    found, rows = list(map(read_json, receipts)), read_clips(clips)
    keys = [clip.sha256 for clip in rows]
    cached = ClipCache(Path(cache), found[0]["identity"], keys)
    refuse = partial(_refuse, title, receipts)
    if len(dtypes := {receipt["identity"]["dtype"] for receipt in found}) > 1:
        refuse(
            f"its shards ran in {' and '.join(sorted(dtypes))}, on unlike machines, and one store "
            "must not mix them. Use --precision float32, or keep the jobs to one kind of node."
        )
    if lost := sum(key not in cached for key in keys):
        refuse(f"{lost} clips have been lost from {cached.folder}. Run this again to extract them.")
    clip_ids = [clip.clip_id for clip in rows]
    write_store(store, clip_ids, lambda part: cached.layers(keys[part]), found[0]["provenance"])


def _refuse(title: str, receipts: Sequence[StrPath], cause: str) -> None:
    for receipt in receipts:  # so that the next run has the shards look again
        Path(receipt).unlink()
    raise RunError(f"The store of {title} cannot be assembled: {cause}")

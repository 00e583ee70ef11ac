"""Every stage of one encoder on one dataset, in this process and without Snakemake."""

from pathlib import Path

import torch

from atlas.config import Config
from atlas.corpora.listing import Listing
from atlas.encoders.presets import locate
from atlas.files import Json, absolute, read_json
from atlas.report.progress import Reporter
from atlas.stages.arrays import Cell
from atlas.stages.checkpoint import make_checkpoint
from atlas.stages.clips import make_clips
from atlas.stages.extract import make_store
from atlas.stages.metrics import make_geometry, make_probes, make_selection
from atlas.stages.record import make_record


def run_cell(
    config: Config, listing: Listing, folder: Path, device: str, reporter: Reporter
) -> tuple[Json, Cell]:
    """Return the record of the config's first encoder and dataset. Files go to `folder`."""
    encoder, dataset, seed = config.encoders[0], config.datasets[0].name, config.seed
    title, threads = f"{encoder.name} on {dataset}", torch.get_num_threads()
    clips, store = folder / "clips.csv", folder / "clean.zarr"
    checkpoint, corpus, geometry, probes, selection, record = (
        folder / f"{name}.json"
        for name in ("checkpoint", "corpus", "geometry", "probes", "selection", "record")
    )
    make_checkpoint(
        locate(encoder.checkpoint), encoder.revision, checkpoint, reporter, encoder.adapter
    )
    make_clips(
        dataset,
        listing,
        clips=clips,
        skipped=folder / "skipped.csv",
        corpus=corpus,
        max_skipped=config.max_skipped,
        test_fraction=config.test_fraction,
        seed=seed,
        threads=threads,
        reporter=reporter,
    )
    make_store(
        title,
        checkpoint=checkpoint,
        clips=clips,
        corpus=corpus,
        store=store,
        cache=absolute(config.cache or folder / "cache"),
        precision=config.precision,
        whisper_window=encoder.whisper_window,
        device=device,
        batch_seconds=config.extraction.batch_seconds,
        reporter=reporter,
    )
    cell, choice = Cell(store, clips), config.selection
    make_geometry(cell, geometry, concentration_k=choice.concentration_k)
    make_probes(
        title,
        cell,
        corpus,
        probes,
        protocol=config.protocol,
        **config.probe.model_dump(),
        resamples=config.bootstrap.resamples,
        seed=seed,
        threads=threads,
        reporter=reporter,
    )
    make_selection(
        cell, geometry, probes, selection, method=choice.method, shots=choice.shots, seed=seed
    )
    parts = {"corpus": corpus, "geometry": geometry, "probes": probes, "selection": selection}
    make_record(encoder.name, dataset, record, audit=(), recognition=(), **parts)
    return read_json(record), cell

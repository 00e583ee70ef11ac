"""What the Snakefile knows before any job runs. It imports neither torch nor transformers."""

import json
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from atlas.config import (
    Config,
    CorruptionsConfig,
    EncoderConfig,
    absolute,
    parse_config,
    read_config,
)
from atlas.corpora.folders import audio_files
from atlas.encoders.checkpoints import family_of, final_layer, signature
from atlas.encoders.families import ADAPTERS, CLAP
from atlas.encoders.presets import PRESETS, locate
from atlas.errors import InputError, RunError, explain
from atlas.files import Json, StrPath, file_states
from atlas.stages.clips import list_dataset
from atlas.workflow.events import Events

CELLS_VARIABLE = "AUDIO_ATLAS_CELLS"

Cell = tuple[str, str]  # an encoder's name and a dataset's


def audit_file(cell: Cell) -> Path:
    return Path("metrics", *cell, "audit.json")


@contextmanager
def explained() -> Iterator[None]:
    """Stop Snakemake with a message in place of a traceback."""
    try:
        yield
    except (InputError, RunError, OSError) as error:
        text, status = explain(error)
        Events(sys.stderr).failure(text, status)
        sys.exit(status)


def take_lock(output: Path, name: str) -> AcquireReturnProxy:
    """Lock a results folder. The system frees the lock when its owner ends, even by a kill."""
    path = output / ".snakemake" / f"{name}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path, blocking=False, thread_local=False).acquire()
    except Timeout:
        raise RunError(f"Another run is working in {output}. Wait for it to end.") from None


def check_output(config: Config, source: StrPath) -> Path:
    """Return the results folder of a config that has work to do."""
    if not (config.encoders and config.datasets):
        raise InputError(
            f"{source} must list both 'encoders' and 'datasets'. config/config.yaml shows how."
        )
    output = Path(absolute(config.output))
    nearest = next(place for place in (output, *output.parents) if os.path.lexists(place))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Results cannot go to {output}: {nearest} is not a writable folder.")
    return output


def _memory(folder: Path) -> str:
    """Return a file as old as Snakemake's memory of the settings that made each result.

    Without that memory, as in a copy that lacks hidden folders, Snakemake would take every result
    to be current. The first rules have this file as an input, so all are then run again.
    """
    file = folder / "remembered-since"
    if not (file.exists() and (folder / "metadata").is_dir()):
        (folder / "metadata").mkdir(parents=True, exist_ok=True)
        file.touch()
    return f"{folder.name}/{file.name}"


def _noise(corruptions: CorruptionsConfig) -> str:
    """Make the path of the user's noise whole, and return a signature of its files."""
    if not corruptions.noise_folder:
        return ""
    corruptions.noise_folder = folder = absolute(corruptions.noise_folder)
    if not (os.path.isdir(folder) and (files := list(audio_files(Path(folder))))):
        raise InputError(f"corruptions.noise_folder: {folder} is not a folder with audio in it.")
    return file_states(files)


def _check_frames(encoder: EncoderConfig, dataset: str) -> None:
    if encoder.adapter:  # only its code can tell, so the first job that imports it does
        return
    presets = [name for name, source in PRESETS.items() if source == encoder.checkpoint]
    if presets:
        clap = presets[0].startswith("clap")
    else:
        clap = ADAPTERS[family_of(encoder.checkpoint, encoder.revision)] == CLAP
    if clap:
        raise InputError(
            f"{encoder.name} cannot be used to transcribe {dataset}. CLAP's layers are maps of "
            "time and frequency with too few steps a second to spell speech. Use another encoder."
        )


class Plan:
    """A valid config with absolute paths, and a signature of each input that changes with it."""

    def __init__(self, given: Json, files: Sequence[StrPath] = ()) -> None:
        """given: Snakemake's merged config. files: its config files, for a stricter reading."""
        for file in files:
            read_config(file)
        source = ", ".join(map(str, files)) or "The file given with --configfile"
        self.config = config = parse_config(given, source)
        self.output = str(check_output(config, source))
        self.cache = absolute(config.cache or Path(self.output, "cache"))
        self.encoders, self.datasets = {}, {}
        self.weights, self.audio = {}, {}
        self.layers: dict[str, Sequence[int | str]] = {}
        self.heads: dict[str, list[str]] = {}  # the layers that get one, for speech
        for encoder in config.encoders:
            encoder.checkpoint = locate(encoder.checkpoint)
            self.encoders[encoder.name] = encoder
            self.weights[encoder.name] = signature(encoder.checkpoint, encoder.adapter)
            self.layers[encoder.name] = config.layers
            if config.layers == "all":
                last = final_layer(encoder.checkpoint, encoder.revision)
                self.layers[encoder.name] = range(last + 1)
            roles = () if config.layers == "all" else ("geometry", "middle", "final")
            numbers = [n for n in self.layers[encoder.name] if isinstance(n, int)]
            self.heads[encoder.name] = [*roles, *map(str, sorted(set(numbers)))]
        self.noise = _noise(config.corruptions)
        if gone := [d for d in config.datasets if not os.path.exists(absolute(d.path))]:
            raise InputError(
                " ".join(
                    f"The corpus '{d.name}' is missing: {absolute(d.path)} does not exist."
                    for d in gone
                )
                + f" Put the audio there, or change {source}. docs/paper.md says where the "
                "papers' corpora come from."
            )
        spoken = {}  # of each dataset of speech, whether it has transcripts
        for dataset in config.datasets:
            dataset.path = absolute(dataset.path)
            self.datasets[dataset.name] = dataset
            listing = list_dataset(dataset)
            self.audio[dataset.name] = listing.signature()
            if listing.task == "transcribe":
                spoken[dataset.name] = any(entry.transcript for entry in listing.entries)
        # The command line names some cells of the grid, and those of them to audit.
        asked = json.loads(os.environ.get(CELLS_VARIABLE, "{}"))
        grid = product(self.encoders, self.datasets)
        self.cells: list[Cell] = [(e, d) for e, d in asked.get("cells", grid)]
        for name, corpus in self.cells:
            if corpus in spoken:
                _check_frames(self.encoders[name], corpus)
        self.transcribed = [cell for cell in self.cells if spoken.get(cell[1])]
        self._audited = [
            cell
            for cell in self.cells
            if list(cell) in asked.get("audit", ()) or Path(self.output, audit_file(cell)).exists()
        ]
        self.memory = _memory(Path(self.output, ".snakemake"))
        Events(sys.stderr).send("plan", output=self.output, cells=self.cells)

    def audited(self, targets: Collection[str]) -> list[Cell]:
        """Return the cells of the depth study: those asked for, and those audited before."""
        across = any(
            target.startswith(("tables", "comparisons")) and "tables/asr" not in target
            for target in targets
        )
        whole = not targets or "audit" in targets or (across and not self._audited)
        return self.cells if whole else self._audited

    def lock(self) -> None:
        with explained():
            self._lock = take_lock(Path(self.output), "workflow")

"""What the Snakefile knows before any job runs. It imports neither torch nor transformers."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from atlas.config import absolute, parse_config, read_config
from atlas.encoders.checkpoints import signature
from atlas.encoders.presets import locate
from atlas.errors import InputError, RunError, explain
from atlas.files import Json, StrPath
from atlas.stages.clips import list_dataset
from atlas.workflow.events import Events


@contextmanager
def explained() -> Iterator[None]:
    """Stop Snakemake with a message in place of a traceback."""
    try:
        yield
    except (InputError, RunError, OSError) as error:
        text, status = explain(error)
        Events(sys.stderr).failure(text, status)
        sys.exit(status)


def take_lock(path: Path) -> FileLock:
    """Lock a results folder. The system frees the lock when its owner ends, even by a kill."""
    lock = FileLock(path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise RunError(f"Another run is working in {path.parents[1]}. Wait for it.") from None
    return lock


class Plan:
    """A valid config with absolute paths, and a signature of each input that changes with it."""

    def __init__(self, given: Json, files: Sequence[StrPath] = ()) -> None:
        """given: Snakemake's merged config. files: its config files, for a stricter reading."""
        for file in files:
            read_config(file)
        source = ", ".join(map(str, files)) or "The config"
        self.config = config = parse_config(given, source)
        if not (config.encoders and config.datasets):
            raise InputError(
                f"{source} must list at least one of both 'encoders' and 'datasets'. "
                "Pass a file that does with --configfile."
            )
        self.output = absolute(config.output)
        self.cache = absolute(config.cache or Path(self.output, "cache"))
        self.encoders, self.datasets = {}, {}
        self.weights, self.audio = {}, {}
        for encoder in config.encoders:
            encoder.checkpoint = locate(encoder.checkpoint)
            self.encoders[encoder.name] = encoder
            self.weights[encoder.name] = signature(encoder.checkpoint)
        for dataset in config.datasets:
            dataset.path = absolute(dataset.path)
            self.datasets[dataset.name] = dataset
            self.audio[dataset.name] = list_dataset(dataset).signature()
        Path(self.output).mkdir(parents=True, exist_ok=True)

    def lock(self) -> None:
        with explained():
            self._lock = take_lock(Path(self.output, ".snakemake", "workflow.lock"))

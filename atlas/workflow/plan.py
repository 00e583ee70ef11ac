"""What the Snakefile knows before any job runs. It imports neither torch nor transformers."""

import json
import math
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

from atlas.config import Config, parse_config, read_config
from atlas.encoders.presets import locate
from atlas.errors import InputError, RunError, explain
from atlas.files import Json, StrPath, absolute, fingerprint
from atlas.workflow.events import Began, Events, Planned, send
from atlas.workflow.guard import current_ticket, follow_command, last_run, take_over
from atlas.workflow.sizes import Size
from atlas.workflow.survey import Cell, Survey, take_survey

CELLS_VARIABLE = "AUDIO_ATLAS_CELLS"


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


class Plan:
    """A valid config with absolute paths, and a signature of each input that changes with it."""

    def __init__(
        self,
        given: Json,
        files: Sequence[StrPath] = (),
        main: bool = True,
        asked: Json | None = None,
    ) -> None:
        """given: Snakemake's merged config. files: its config files, for a stricter reading.

        main: false in a job that parses the Snakefile again, as on a cluster.
        asked: what the command line would pass in CELLS_VARIABLE.
        """
        follow_command()
        self._ticket = None if main else current_ticket()
        issued = Survey.load(self._ticket) if self._ticket else None
        for file in () if issued else files:
            read_config(file)
        self._given = given = issued.given if issued else deepcopy(given)
        source = ", ".join(map(str, files)) or "The file given with --configfile"
        self.config = config = parse_config(given, source)
        self.output = str(check_output(config, source))
        self.cache = absolute(config.cache or Path(self.output, "cache"))
        self.encoders = {encoder.name: encoder for encoder in config.encoders}
        self.datasets = {dataset.name: dataset for dataset in config.datasets}
        for encoder in config.encoders:
            encoder.checkpoint = locate(encoder.checkpoint)
        for dataset in config.datasets:
            dataset.path = absolute(dataset.path)
            dataset.picked_in = dataset.picked_in and [*map(absolute, dataset.picked_in)]
        if noise := config.corruptions.noise_folder:
            config.corruptions.noise_folder = absolute(noise)

        # The command line names the user's config file, some cells of its grid, and those to audit.
        self._asked = asked or json.loads(os.environ.get(CELLS_VARIABLE, "{}"))
        self.file = self._asked.get("file") or (absolute(files[-1]) if files else "--config")
        self.survey = survey = issued or self._survey(source)
        self.cells = survey.cells
        self.layers: dict[str, Sequence[int | str]] = {}
        self.heads: dict[str, list[str]] = {}  # the layers that get one, if it reads frames
        for name in self.encoders:
            if config.layers == "all":
                self.layers[name], roles = range(survey.final_layers[name] + 1), []
            else:
                self.layers[name], roles = config.layers, ["geometry", "middle", "final"]
            numbers = [n for n in self.layers[name] if isinstance(n, int)]
            self.heads[name] = [*roles, *map(str, sorted(set(numbers)))]
        self.forgotten = not any(Path(self.output).glob(".snakemake/metadata/*"))
        self.memory = _memory(Path(self.output, ".snakemake"))
        self.after = last_run(Path(self.output)) if main else None

    def _survey(self, source: str) -> Survey:
        asked = self._asked
        cells = [(e, d) for e, d in asked.get("cells", product(self.encoders, self.datasets))]
        audited = [
            cell
            for cell in cells
            if list(cell) in asked.get("audit", ()) or Path(self.output, audit_file(cell)).exists()
        ]
        survey = take_survey(self.config, source, cells, audited, self.cache)
        send(Planned(self.output, cells))
        return survey

    def signature(self) -> str:
        """Return a hash of all that the rules learn from outside the results folder."""
        survey = asdict(replace(self.survey, audited=[]))
        return fingerprint([self.config.model_dump(), self.cache, survey])

    def cells_of(self, task: str) -> list[Cell]:
        """Return those whose dataset has this task, and has targets."""
        sizes = self.survey.sizes
        return [(e, d) for e, d in self.cells if sizes[d].task == task and sizes[d].labelled]

    def audited(self, targets: Collection[str]) -> list[Cell]:
        """Return the cells of the depth study: those asked for, and those audited before."""
        if self._ticket:  # a job on a cluster is not told the run's targets
            return self.survey.audited
        across = any(
            target.startswith(("tables", "comparisons")) and "tables/asr" not in target
            for target in targets
        )
        whole = not targets or "audit" in targets or (across and not self.survey.audited)
        return self.cells if whole else self.survey.audited

    def shards(self, clips: float) -> int:
        """Return how many jobs share the encoding of those, or 0 if the store's own job does it."""
        count = math.ceil(clips / self.config.extraction.shard_clips)
        return count if count > 1 else 0

    def corrupted_clips(self, size: Size) -> float:
        """Return about how many clips all the corruptions make together."""
        suite = self.config.corruptions
        count = sum(len(levels) for _, levels in suite if isinstance(levels, list))
        count += len(suite.noise) if suite.noise_folder else 0
        budget = suite.budget(size.clips, self.config.protocol)
        test = min(budget, size.clips * self.config.test_fraction)
        return count * min(size.clips, test + suite.sample)

    def start(self, targets: Collection[str], jobs: Iterable[Any]) -> None:
        name, ticket = take_over(Path(self.output), Path(self.cache), self.after)
        replace(self.survey, audited=self.audited(targets), given=self._given).save(ticket)
        send(Began(name, sum(bool(job.rule.script) for job in jobs)))

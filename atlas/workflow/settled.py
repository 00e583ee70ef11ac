"""Knowing that a command has nothing to do, without the seconds that starting Snakemake takes.

What Snakemake would run follows from the command, the code, the plan and the results folder. A run
that succeeds leaves a note of all four. Any difference from the note, or any doubt, starts
Snakemake, which alone decides what a difference means.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from atlas.errors import InputError, RunError
from atlas.files import Json, file_states, fingerprint, publish
from atlas.workflow.guard import RESULTS, last_run
from atlas.workflow.plan import Plan
from atlas.workflow.runner import Run, own_profiles, workflow_folder
from atlas.workflow.upkeep import WAITING
from atlas.workflow.written import Written

NOTE = ".snakemake/settled.json"
MEMORY = ["metadata", "incomplete", "written", "owners.json", "remembered-since"]
WATCHED = [*RESULTS, "timings", "config.yaml", WAITING, *(f".snakemake/{name}" for name in MEMORY)]
WORKFLOW = ["Snakefile", "rules", "workflow_scripts", "profiles"]
DEFAULT_PROFILE = "profiles/default"  # Snakemake reads one in the working directory, unasked


class Settled:
    """Make it before the run, so that code which changes meanwhile counts as changed."""

    def __init__(
        self, config: Json, output: Path, profile: str | None, arguments: list[str], cells: Json
    ) -> None:
        """It takes what `run_workflow` does."""
        self.config, self.output, self.cells = config, output, cells
        # Any other option of Snakemake's may force jobs, or stop short of the end.
        self.applies = len(arguments) == 1 and profile in (None, *own_profiles())
        code = [Path(__file__).parents[1], *(workflow_folder() / name for name in WORKFLOW)]
        states = _states([*code, Path(DEFAULT_PROFILE)]), version("snakemake")
        self.command = fingerprint([config, str(output), profile, arguments, cells, states])

    def holds(self) -> bool:
        with suppress(InputError, RunError, OSError, ValueError, KeyError, TypeError):
            note, written = json.loads((self.output / NOTE).read_bytes()), Written(self.output)
            return (
                self.applies
                and note["command"] == self.command
                and note["folder"] == self._folder()
                # These also find what was harmed before the run had ended.
                and all((self.output / output).exists() for output in note["outputs"])
                and not any(map(written.changed, note["outputs"]))
                and note["plan"] == Plan(self.config, asked=self.cells).signature()
                and note["run"] == last_run(self.output)
            )
        return False

    def keep(self, run: Run) -> None:
        """Call it after a run that succeeded, once the command has written all that it writes."""
        if self.applies and run.surveyed and run.last is not None:
            note: Json = {"command": self.command, "folder": self._folder(), "run": run.last}
            note |= {"plan": run.surveyed.plan, "outputs": run.surveyed.outputs}
            with suppress(OSError), publish(self.output / NOTE) as draft:
                draft.write_text(json.dumps(note))

    def _folder(self) -> str:
        return _states(self.output / name for name in WATCHED)


def _states(places: Iterable[Path]) -> str:
    paths = sorted(path for place in places for path in _files_in(place))
    return fingerprint([paths, file_states(paths)])


def _files_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for parent, _, names in os.walk(place, followlinks=True):
        if not parent.endswith("__pycache__"):
            yield from (Path(parent, name) for name in names)

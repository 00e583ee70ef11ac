"""The moments of a Snakemake run at which the results folder is looked after."""

import atexit
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from atlas.corpora.discover import list_dataset
from atlas.errors import explain
from atlas.workflow.events import Events, Surveyed, send
from atlas.workflow.guard import jobs_have_ended
from atlas.workflow.plan import Plan
from atlas.workflow.upkeep import WAITING, Upkeep


class Hooks:
    def __init__(
        self,
        workflow: Any,
        plan: Plan,
        wanted: Callable[[], list[str]],
        remembered: Callable[[str], bool],
    ) -> None:
        self.workflow, self.plan, self.wanted, self.remembered = workflow, plan, wanted, remembered
        self.results, self.say = Path(plan.output), Events(sys.stderr).note
        self.upkeep: Upkeep | None = None

    def planning(self) -> None:
        """While Snakemake builds its graph, and before it decides which jobs run."""
        flow, plan = self.workflow, self.plan
        if self.upkeep or not flow.is_main_process:
            return
        patterns = [str(p) for rule in flow.rules for p in rule.output if "{shard" not in p]
        layers = {cell: list(map(str, plan.layers[cell[0]])) for cell in plan.cells}
        send(Surveyed(plan.signature(), wanted := self.wanted(), plan.after))
        self.upkeep = Upkeep(
            self.results, plan.file, layers, wanted, patterns, self._made, self.say
        )
        flow.dag.forcefiles.update(self.upkeep.to_make_again())
        if flow.dryrun:
            self.upkeep.foretell()

    def starting(self) -> None:
        """Once the run holds the folder, and before its first job."""
        dag = self.workflow.dag
        if self.upkeep and not self.workflow.touch:
            atexit.register(self._ending, self.upkeep)  # Ctrl-C skips Snakemake's own hooks
            planned = {str(path) for job in dag.jobs for path in job.output}
            remade = {str(path) for job in dag.needrun_jobs() for path in job.output}
            self.upkeep.start(planned, remade)
            self._unpack_again(planned - remade)

    def _unpack_again(self, kept: set[str]) -> None:
        """A list of clips that is current may name audio in a cache that has been deleted."""
        for name, dataset in self.plan.datasets.items():
            if self.plan.survey.sizes[name].packed and f"datasets/{name}/clips.csv" in kept:
                list_dataset(dataset).unpacked(self.plan.cache)

    def _ending(self, upkeep: Upkeep) -> None:
        try:
            if jobs_have_ended(self.results):
                upkeep.finish()
        except OSError as error:
            self.say(explain(error)[0])
        if (waiting := self.results / WAITING).exists():
            self.say(f"Files of yours are in {waiting}. The next run puts them back.")

    def _made(self, output: str) -> bool:
        if self.plan.forgotten:  # as in a copy without hidden folders
            return any(self.results.glob("datasets/*/corpus.json"))
        return self.remembered(output)

"""The results that the pages, the charts and the papers' tables are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from atlas.record import Record
from atlas.report.rows import Table, groups
from atlas.results import Analysis, Kind, find, of_kind
from atlas.tasks import TASKS

if TYPE_CHECKING:
    from atlas.stages.clips import CorpusResult
    from atlas.stages.cost import CostResult


@dataclass(frozen=True)
class CellResults:
    """One encoder on one dataset. It has analyses only if it was audited."""

    record: Record
    costs: Sequence[float]  # of a cut at each layer, as shares of the operations
    analyses: Sequence[Analysis]
    operations: Sequence[float] = ()  # of those cuts for the mean clip, as are the seconds
    seconds: Sequence[float] = ()
    device: str = ""

    @classmethod
    def of(cls, record: Record, cost: "CostResult", analyses: Sequence[Analysis]) -> Self:
        return cls(record, cost.cost, analyses, cost.operations, cost.seconds, cost.device)

    @property
    def cost(self) -> float:
        return self.costs[self.record.selected_layer]

    def every(self, kind: type[Kind]) -> list[Kind]:
        return of_kind(self.analyses, kind)

    def find(self, kind: type[Kind], layer: int | None = None) -> Kind | None:
        """layer: of a stage that runs by layer. The default is the selected one."""
        return find(self.analyses, kind, self.record.selected_layer if layer is None else layer)


@dataclass(frozen=True)
class Study:
    """The whole grid."""

    cells: Sequence[CellResults]
    corpora: Mapping[str, "CorpusResult"]
    analyses: Sequence[Analysis]  # those of the cells, and those across them

    @property
    def records(self) -> list[Record]:
        return [cell.record for cell in self.cells]

    @property
    def names(self) -> dict[str, str]:
        """Return what each encoder is called, with its options."""
        return {record.encoder: record.encoder_name for record in self.records}

    @property
    def samples(self) -> str:
        """Return a sentence for each dataset that was not read whole."""
        parts = {r.dataset: r.sample.words for r in self.records if r.sample}
        return " ".join(f"The figures of {name} are of {words}." for name, words in parts.items())

    @property
    def probed(self) -> list[CellResults]:
        """Return the cells in which a probe has a test score at every layer."""
        scored = (cell for cell in self.cells if cell.record.score is not None)
        return [cell for cell in scored if not TASKS[cell.record.task].reads_frames]

    @property
    def audited(self) -> list[CellResults]:
        """Return those of the probed cells that were audited."""
        return [cell for cell in self.probed if cell.record.audit]

    def every(self, kind: type[Kind]) -> list[Kind]:
        return of_kind(self.analyses, kind)

    def task_tables(self, printed: bool = True) -> dict[str, Table]:
        """Return the tables that tasks have of their own, by name."""
        by_task = groups(self.records, lambda record: record.task).items()
        made = (TASKS[task].tables(own, printed) for task, own in by_task)
        return {name: table for tables in made for name, table in tables.items()}


def by_dataset(cells: Sequence[CellResults]) -> dict[str, list[CellResults]]:
    return groups(cells, lambda cell: cell.record.dataset)


def by_encoder(cells: Sequence[CellResults]) -> dict[str, list[CellResults]]:
    return groups(cells, lambda cell: cell.record.encoder)

"""The score of a linear probe on each layer."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from numpy.typing import NDArray
from pydantic import Field

from atlas.analyses.confounds import C, Fact, score_facts
from atlas.analyses.probes import Probes, probe_layers
from atlas.analyses.protocols import Design, Scorer
from atlas.analyses.scores import Scores
from atlas.encoders.agreement import Agreement
from atlas.record import Confound
from atlas.results import Made, NotApplicable, ProbeSettings, Result, Warned
from atlas.stages.shared.calling import Job, Progress
from atlas.stages.shared.cells import Cell, Dataset
from atlas.tasks import poolable

NO_CLASSES, NO_TEST = "The dataset has no class labels.", "No test clip has a label."
LEAST_SECONDS, LEAST_DECIBELS = 0.005, 0.5  # smaller differences in length and level are ignored


class ProbesResult(Result, Made, Warned, Probes):
    metric: str
    settings: ProbeSettings
    confounds: list[Confound] = Field(default_factory=list)
    agreement: Agreement | None = None  # the store's, for the record
    unprobed: str = ""  # why there are no scores, if not for want of labels

    def need_test(self) -> Scores:
        if not self.test:
            raise NotApplicable(NO_TEST if self.rounds else self.unprobed or NO_CLASSES)
        return self.test


@dataclass(frozen=True)
class Probing:
    c: float
    folds: int
    resamples: int
    seed: int

    def run(
        self,
        dataset: Dataset,
        design: Design,
        read: Callable[[int], NDArray],
        count: int,
        threads: int = 1,
        progress: Progress | None = None,
    ) -> Probes:
        """read: gives each of `count` sets of (clips, width) vectors."""
        learner = dataset.task.learner(dataset.metric, self.c)
        how = {"folds": self.folds, "resamples": self.resamples, "seed": self.seed}
        return probe_layers(read, count, design, learner, **how, threads=threads, progress=progress)


def probes(cell: Cell, probing: Probing, protocol: str, job: Job) -> ProbesResult:
    design, progress = cell.design(protocol), job.progress(f"Probing {job.title}")
    found = probing.run(cell, design, cell.layer, len(cell.store.layers), job.threads, progress)
    made = cell.extracted.made(protocol=design.protocol, **asdict(probing))
    made |= {"unprobed": cell.task.without_probes} if cell.task.without_probes else {}
    made |= {"agreement": cell.agreement} if cell.agreement else {}
    plain = confounds(cell, design, probing) if found.test else []
    return ProbesResult(
        **vars(found),
        metric=cell.metric.name,
        confounds=plain,
        **Warned.of([*cell.caveats, *design.warnings]),
        **made,
    )


def confounds(data: Dataset, design: Design, probing: Probing) -> list[Confound]:
    """Return what the task's own head scores from the clips' length, level, rate and codec."""
    columns, metric = data.columns, data.metric
    facts = {
        "length": Fact(columns["seconds"], LEAST_SECONDS),
        "level": Fact(columns["level_db"], LEAST_DECIBELS),
        "sample rate": Fact(columns["sample_rate"]),
        "codec": Fact(columns["codec"]),
    }
    learner = data.task.learner(metric, C)
    scorer = Scorer(design, metric.measure, probing.resamples, probing.seed)
    found = score_facts(facts, learner, scorer, metric.higher_is_better) if learner else []
    return [Confound(**vars(one)) for one in found]


def with_test_scores(datasets: Sequence[str], probes: Sequence[ProbesResult]) -> dict[str, Scores]:
    """Return the test scores of one encoder's datasets that have them."""
    scored = {name: one.test for name, one in zip(datasets, probes, strict=True) if one.test}
    if not scored:
        unlabelled = "None of this encoder's datasets has test clips with labels."
        raise NotApplicable(max((one.unprobed for one in probes), default="") or unlabelled)
    return scored


def to_pool(
    datasets: Sequence[str], probes: Sequence[ProbesResult]
) -> tuple[dict[str, Scores], list[str]]:
    """Return those test scores that are of one task, and the datasets of any others."""
    scored, found = with_test_scores(datasets, probes), dict(zip(datasets, probes, strict=True))
    kept = poolable([*scored], lambda name: found[name].metric)
    others = [
        name for name, one in found.items() if name not in kept and (one.test or one.unprobed)
    ]
    return {name: scored[name] for name in kept}, others

"""What each job asks of the scheduler: threads, memory, time and a GPU. It changes no result."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

from atlas.analyses.large import LARGE
from atlas.workflow.gpus import WHOLE, Host
from atlas.workflow.plan import Plan
from atlas.workflow.sizes import Shape, Size

MOST_THREADS = 32  # of a job that runs the encoder on the processor
HELPER_THREADS = 8  # of a job that feeds a GPU, decodes audio or fits probes
SMALL_MB = 8000  # the most memory of a job that shares a GPU, which holds only a part of that
ROW_MB = 0.004  # of one clip's row in the tables that a job holds
# Slow on purpose: a job that ends early wastes nothing, and one that is cut off queues again.
THREAD_FLOPS, GPU_FLOPS = 1e10, 5e12
DECODING_SPEED = 100  # seconds of audio a second, in one thread
OPENING_SECONDS = 0.02  # of a file
OWN_REQUEST = ("gpu", "gpu_model", "gres")  # with these, a profile asks for a GPU in its own way


@dataclass(frozen=True)
class Need:
    mb: int = 1000  # whatever the sizes
    minutes: int = 10
    layers: int = 0  # copies of one layer's vectors that it holds
    stores: int = 0  # copies of every layer's
    each_thread: bool = False  # whether every thread holds `layers` of its own
    in_blocks: bool = False  # whether it holds one layer of a large corpus, and few of its columns
    multiplications: float = 0  # of every layer's vectors by a square matrix
    decodes: int = 0  # times that it decodes the corpus
    encodes: bool = False  # whether it runs the encoder, on all that it decodes
    small: bool = False  # whether it would leave most of a GPU idle. See `Needs.group`.


SMALL = Need()
ENCODING = Need(mb=4000, minutes=20, decodes=1, encodes=True)
ANALYSIS = Need(mb=2000, minutes=20, layers=10, multiplications=10)
FITTING = Need(mb=2000, minutes=30, layers=10, multiplications=200)
DRAWING = Need(mb=2000, minutes=20)

Wildcards = Any  # a job's
Value = TypeVar("Value")


class Needs:
    def __init__(self, plan: Plan, host: Host) -> None:
        self.plan, self.host = plan, host

    def __call__(
        self,
        need: Need | Callable[[Wildcards], Need] = SMALL,
        gpu: int | Callable[[Wildcards], int] = 0,
        decoded: Callable[[Size], float] = attrgetter("clips"),
    ) -> dict[str, Any]:
        """Return a rule's resources. decoded: how many of a corpus's clips a job decodes.

        Snakemake calls the functions with the arguments that they name. Each retry gets double.
        """

        def mem_mb(wildcards: Wildcards, threads: int, attempt: int) -> int:
            mb = _memory(_of(need, wildcards), *self._largest(wildcards), threads)
            return math.ceil(mb * 2 ** (attempt - 1))

        def runtime(wildcards: Wildcards, threads: int, attempt: int) -> int:
            shape, size = self._largest(wildcards)
            on_gpu = self.host.gpu_limit != 0 and _of(gpu, wildcards)
            speed = GPU_FLOPS if on_gpu else THREAD_FLOPS * threads
            minutes = _minutes(_of(need, wildcards), shape, size, decoded(size), speed, threads)
            return math.ceil(minutes * 2 ** (attempt - 1))

        return {"mem_mb": mem_mb, "runtime": runtime} | (self._gpu(need, gpu) if gpu else {})

    def _gpu(
        self, need: Need | Callable[[Wildcards], Need], wanted: int | Callable[[Wildcards], int]
    ) -> dict[str, Any]:
        """SLURM's plugin makes --gpus of `gpu`, and --gres of `gres`. A group adds up its jobs'
        numbers but not their texts, so jobs that share a GPU ask by `gres`."""
        host = self.host

        def gpu_quarters(wildcards: Wildcards, rulename: str) -> int:
            if host.gpu_limit == 0 or not _of(wanted, wildcards):
                return 0
            return 1 if self._shares(_of(need, wildcards), wildcards, rulename) else WHOLE

        def gres(wildcards: Wildcards, rulename: str) -> str | None:
            quarters = gpu_quarters(wildcards, rulename)
            if not (quarters and host.on_slurm) or host.is_set(rulename, *OWN_REQUEST):
                return None
            return host.default("gpu_gres") or ("gpu:1" if quarters < WHOLE else None)

        def gpu(wildcards: Wildcards, rulename: str) -> int:
            return 0 if gres(wildcards, rulename) else _of(wanted, wildcards)

        asked = {"gpu": gpu, "gpu_quarters": gpu_quarters}
        return asked if host.default("gres") else asked | {"gres": gres}

    def _shares(self, need: Need, wildcards: Wildcards, rule: str) -> bool:
        host = self.host
        if not need.small or host.gpu_limit == 0 or host.is_set(rule, "gpu_quarters", *OWN_REQUEST):
            return False
        return _memory(need, *self._largest(wildcards), 1) <= SMALL_MB

    def group(self, rule: str, need: Need) -> Callable[[Wildcards], str | None]:
        """Return the group of a rule of small jobs. On SLURM, several are one job with one GPU."""
        host = self.host
        return lambda w: host.group(rule) if host.on_slurm and self._shares(need, w, rule) else None

    def shared_threads(self, need: Need) -> Callable[[Wildcards, str], int]:
        """Jobs that share a GPU share the threads that feed it."""

        def threads(wildcards: Wildcards, rulename: str) -> int:
            whole = self.gpu_threads(wildcards)
            if self._shares(need, wildcards, rulename):
                return max(1, min(whole, HELPER_THREADS) // WHOLE)
            return self._at_most_half(whole)

        return threads

    def gpu_threads(self, wildcards: Wildcards) -> int:
        """On a workstation, every GPU gets a job, and at least one more fits beside them."""
        if not (gpus := len(self.host.gpus)):
            return MOST_THREADS
        return max(1, min(HELPER_THREADS, self.host.cores // (gpus + 1)))

    def cpu_threads(self, wildcards: Wildcards) -> int:
        if not (gpus := len(self.host.gpus)):
            return HELPER_THREADS
        return max(1, min(HELPER_THREADS, self.host.cores - gpus * self.gpu_threads(wildcards)))

    def few_threads(self, wildcards: Wildcards) -> int:
        return self._at_most_half(self.cpu_threads(wildcards))

    def _at_most_half(self, threads: int) -> int:
        """A job of short steps gains little from more of a machine, so two run side by side."""
        return max(1, min(threads, self.host.cores // 2)) if self.host.runs_all else threads

    def _largest(self, wildcards: Wildcards) -> tuple[Shape, Size]:
        """A job across encoders or datasets is sized for the largest."""
        survey, names = self.plan.survey, dict(wildcards.items())
        shapes = [s for name, s in survey.shapes.items() if names.get("encoder", name) == name]
        sizes = [s for name, s in survey.sizes.items() if names.get("dataset", name) == name]
        return max(shapes, key=attrgetter("parameters")), max(sizes, key=attrgetter("clips"))


def _of(value: Value | Callable[[Wildcards], Value], wildcards: Wildcards) -> Value:
    return value(wildcards) if callable(value) else value


def _memory(need: Need, shape: Shape, size: Size, threads: int) -> float:
    layer = size.clips * shape.width * 4 / 1e6
    holders = threads if need.each_thread else 1
    copies: float = need.layers * holders + need.stores * (shape.blocks + 1)
    rows = size.clips * ROW_MB
    if need.in_blocks and size.clips > LARGE:  # skipped clips can still make it a small one
        copies, rows = max(copies * LARGE / size.clips, 1), rows / 2
    # As loaded, as converted, and a decoder that the file may hold too.
    weights = 3 * 4 * shape.parameters / 1e6 if need.encodes else 0
    return need.mb + rows + layer * copies + weights


def _minutes(
    need: Need, shape: Shape, size: Size, decoded: float, speed: float, threads: int
) -> float:
    """speed: in operations a second."""
    flops = need.multiplications * 2 * size.clips * shape.width**2 * (shape.blocks + 1)
    if need.encodes:  # at 50 frames a second
        flops += 2 * shape.parameters * 50 * decoded * size.work_seconds(shape)
    decoding = decoded * need.decodes * (OPENING_SECONDS + size.seconds / DECODING_SPEED)
    return need.minutes + (flops / speed + decoding / threads) / 60

"""What each job asks of the scheduler: threads, memory and time. No result depends on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from atlas.workflow.cards import Host
from atlas.workflow.plan import Plan
from atlas.workflow.sizes import Shape, Size

MOST_THREADS = 32  # of a job that runs the encoder on the processor
HELPER_THREADS = 8  # of a job that feeds a card, decodes audio or fits probes
ROW_MB = 0.003  # of one clip's row in the tables that a job holds
# Slow on purpose: a job that ends early wastes nothing, and one that is cut off queues again.
THREAD_FLOPS, CARD_FLOPS = 1e10, 5e12
DECODING_SPEED = 100  # seconds of audio a second, in one thread
OPENING_SECONDS = 0.02  # of a file


@dataclass(frozen=True)
class Need:
    mb: int = 1000  # whatever the sizes
    minutes: int = 10
    layers: int = 0  # copies of one layer's vectors that it holds, or that each thread does
    stores: int = 0  # copies of every layer's
    products: float = 0  # times that it multiplies every layer's vectors by a square matrix
    decodes: int = 0  # times that it decodes the corpus
    encodes: bool = False  # whether it runs the encoder, on all that it decodes


SMALL = Need()
ENCODING = Need(mb=4000, minutes=20, decodes=1, encodes=True)
ANALYSIS = Need(mb=2000, minutes=20, layers=10, products=10)
FITTING = Need(mb=2000, minutes=30, layers=10, products=200)
NEEDS = {
    "checkpoint_files": Need(mb=2000, minutes=60),  # an adapter imports torch
    "clips": Need(mb=2000, minutes=20, decodes=1),
    "descriptors": Need(mb=4000, minutes=20, decodes=10),
    "baseline": Need(mb=2000, minutes=60),
    **dict.fromkeys(["extract", "shard", "frames", "corrupt", "steering", "cost"], ENCODING),
    **dict.fromkeys(["geometry", "selection", "separability", "retention", "risk"], ANALYSIS),
    **dict.fromkeys(["probes", "selectors", "perturbation", "ablation", "feature_drift"], FITTING),
    **dict.fromkeys(["cka", "similarity"], Need(mb=6000, minutes=30, layers=4)),
    "mixture": Need(mb=2000, minutes=30, stores=4, products=400),
    "catalogue": ANALYSIS,
    **dict.fromkeys(["excerpts", "page", "overview", "for_papers"], Need(mb=2000, minutes=20)),
    "pruning": Need(mb=2000, minutes=30),
    "sae": Need(mb=4000, minutes=60, layers=20, products=2000),
    "transcoders": Need(mb=4000, minutes=60, layers=20, products=1000),
    "asr": Need(mb=3000, minutes=120),  # a round has a fixed number of steps
}
ASSEMBLY = Need(mb=2000, minutes=20, products=1)  # what `extract` does when shards did the rest
ON_A_CARD = {"extract", "shard", "frames", "corrupt", "steering", "cost", "sae", "transcoders"}

Names = Mapping[str, str]  # a job's wildcards


class Needs:
    """Snakemake calls the methods with the arguments that they name. Each retry gets double."""

    def __init__(self, plan: Plan, host: Host) -> None:
        self.plan, self.host = plan, host

    def gpu_threads(self, wildcards: Names) -> int:
        """On a workstation, every card gets a job, and at least one more fits beside them."""
        if not (cards := len(self.host.cards)):
            return MOST_THREADS
        return max(1, min(HELPER_THREADS, self.host.cores // (cards + 1)))

    def cpu_threads(self, wildcards: Names) -> int:
        if not (cards := len(self.host.cards)):
            return HELPER_THREADS
        return max(1, min(HELPER_THREADS, self.host.cores - cards * self.gpu_threads(wildcards)))

    def extract_threads(self, wildcards: Any) -> int:
        return 1 if self.plan.shards(wildcards.dataset) else self.gpu_threads(wildcards)

    def extract_gpu(self, wildcards: Any) -> int:
        return 0 if self.plan.shards(wildcards.dataset) else 1

    def memory(self, wildcards: Names, rulename: str, threads: int, attempt: int) -> int:
        need, shape, size = self._find(wildcards, rulename)
        layer = size.clips * shape.width * 4 / 1e6
        copies = need.layers * (threads if rulename == "probes" else 1)
        mb = need.mb + size.clips * ROW_MB + layer * (copies + need.stores * (shape.blocks + 1))
        if need.encodes:  # as loaded, as converted, and a decoder that the file may hold too
            mb += 3 * 4 * shape.parameters / 1e6
        return math.ceil(mb * 2 ** (attempt - 1))

    def minutes(self, wildcards: Names, rulename: str, threads: int, attempt: int) -> int:
        need, shape, size = self._find(wildcards, rulename)
        clips = self._heard(rulename, wildcards, size)
        flops = need.products * 2 * size.clips * shape.width**2 * (shape.blocks + 1)
        if need.encodes:  # at 50 frames a second
            flops += 2 * shape.parameters * 50 * clips * size.work_seconds(shape)
        on_card = self.host.card_limit != 0 and rulename in ON_A_CARD and need is not ASSEMBLY
        seconds = flops / (CARD_FLOPS if on_card else THREAD_FLOPS * threads)
        seconds += (
            clips * need.decodes * (OPENING_SECONDS + size.seconds / DECODING_SPEED) / threads
        )
        return math.ceil((need.minutes + seconds / 60) * 2 ** (attempt - 1))

    def _find(self, wildcards: Names, rule: str) -> tuple[Need, Shape, Size]:
        """A job across encoders or datasets is sized for the largest."""
        survey, names = self.plan.survey, dict(wildcards.items())
        shapes = [s for name, s in survey.shapes.items() if names.get("encoder", name) == name]
        sizes = [s for name, s in survey.sizes.items() if names.get("dataset", name) == name]
        sharded = rule == "extract" and self.plan.shards(names["dataset"])
        return (
            ASSEMBLY if sharded else NEEDS.get(rule, SMALL),
            max(shapes, key=lambda shape: shape.parameters),
            max(sizes, key=lambda size: size.clips),
        )

    def _heard(self, rule: str, wildcards: Names, size: Size) -> float:
        """Return how many clips a job decodes."""
        config = self.plan.config
        match rule:
            case "shard":
                return size.clips / max(1, self.plan.shards(wildcards["dataset"]))
            case "frames":
                return size.transcribed
            case "corrupt":
                return self.plan.corrupted_clips(size)
            case "steering":  # each strength for a target and a bystander, and their controls
                strengths = 1 + 4 * len(config.steering.strengths)
                return strengths * min(size.clips, config.steering.max_clips)
            case "cost":
                return 0
        return size.clips

"""The stage that each rule of the depth study runs."""

from collections.abc import Callable

from atlas.files import Json
from atlas.stages.depth.choices import mixture, pruning, selectors
from atlas.stages.depth.comparisons import (
    baseline,
    depths,
    regime,
    selector_summary,
    similarity,
    transfer,
)
from atlas.stages.depth.digest import digest
from atlas.stages.depth.layers import cka, retention, separability

_STAGES: list[Callable[..., Json]] = [cka, separability, retention, selectors, mixture, pruning]
_STAGES += [baseline, similarity, regime, transfer, depths, selector_summary, digest]
STAGES = {stage.__name__: stage for stage in _STAGES}
SLOW = ("separability", "selectors", "mixture")  # worth a line of progress

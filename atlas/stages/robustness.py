"""A dataset's encoders compared, each at its selected layer and over all the corruptions."""

from atlas.analyses.robustness import relative_robustness
from atlas.results import LAYER, SCORED, Columns, Comparison, NotApplicable, Skipped, sources
from atlas.stages.perturbation import SCORES, Effects, PerturbationResult
from atlas.stages.selection import SelectionResult
from atlas.stages.similarity import need_several


class RobustnessRow(Effects):
    encoder: str
    layer: int
    clips: int | None = None  # of test, that were corrupted
    test_clips: int | None = None
    relative_robustness: float | None = None


class RobustnessResult(Comparison):
    robustness: list[RobustnessRow]

    TABLES = (Columns("robustness", RobustnessRow, f"{LAYER} {SCORES} * {SCORED}"),)


def robustness(
    encoders: list[str],
    perturbations: list[PerturbationResult | Skipped],
    selections: list[SelectionResult],
) -> RobustnessResult:
    need_several(encoders)
    rows, drops, measured = [], [], []
    for encoder, found, selection in zip(encoders, perturbations, selections, strict=True):
        if isinstance(found, Skipped):
            raise NotApplicable(found.skipped)
        means = found.means(selection.selected_layer)
        if means.drop is None:
            raise NotApplicable("No probe of whole clips has a test score.")
        about = found.perturbation[0].model_dump(include={"clips", "test_clips"}) | vars(means)
        rows.append(RobustnessRow(encoder=encoder, layer=selection.selected_layer, **about))
        drops.append(means.drop)
        measured.append(found)
    ranked = zip(rows, relative_robustness(drops), strict=True)
    return RobustnessResult(
        robustness=[row.replace(relative_robustness=rank) for row, rank in ranked],
        protocol=measured[-1].protocol,
        sources=sources(encoders, measured),
    )

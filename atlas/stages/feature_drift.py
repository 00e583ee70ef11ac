"""How far a layer's active SAE features move under each corruption."""

from collections.abc import Callable
from functools import partial

from numpy.typing import NDArray
from scipy.sparse import csr_array

from atlas.analyses import robustness
from atlas.analyses.probes import steady_fits
from atlas.files import StrPath
from atlas.results import LAYER, Columns, LayerAnalysis
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.corrupted import CorruptedCell, CorruptionRow
from atlas.stages.shared.probed import ProbedCell
from atlas.stores.saes import load_sae, saved_seeds


class DriftRow(CorruptionRow):
    seed: int
    feature_drift: float
    feature_drift_chance: float | None


class FeatureDriftResult(LayerAnalysis):
    feature_drift: list[DriftRow]
    sample_drift_by_seed: dict[str, float]

    TABLES = (
        Columns(
            "feature_drift",
            DriftRow,
            f"{LAYER} seed * protocol",
            seeded="feature_drift feature_drift_chance",
            keys="corruption strength",
        ),
    )


@steady_fits()
def feature_drift(
    cell: ProbedCell, layer: str, selection: SelectionResult, saes: StrPath, corrupted: StrPath
) -> FeatureDriftResult:
    number, measure = selection.resolve(layer), robustness.feature_drift
    suite, x, rows, sampled = CorruptedCell(corrupted, cell), cell.layer(number), [], {}
    for seed in saved_seeds(saes):
        encode = load_sae(saes, seed).encode
        sampled[str(seed)] = suite.sample_mean(number, x, partial(_drift, encode))
        clean, versions = encode(x[suite.test]), suite.versions(number, suite.test)
        for row, moved in zip(suite.rows, versions, strict=True):
            if len(moved):
                drift, chance = suite.paired(measure, clean, encode(moved))
                rows.append(
                    DriftRow(
                        **vars(row), seed=seed, feature_drift=drift, feature_drift_chance=chance
                    )
                )
    return FeatureDriftResult(
        layer=number, feature_drift=rows, sample_drift_by_seed=sampled, **cell.made()
    )


def _drift(encode: Callable[[NDArray], csr_array], clean: NDArray, moved: NDArray) -> float:
    return robustness.feature_drift(encode(clean), encode(moved))

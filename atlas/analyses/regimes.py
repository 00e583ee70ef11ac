"""Whether an encoder's more spread-out layers are its more useful ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from atlas.analyses.intervals import Z
from atlas.analyses.similarity import correlation

R3_MOST, R1_LEAST = -0.25, 0.4  # of the correlations with isotropy, and with participation
FEWEST_POINTS = 5  # that smoothness can leave of a profile
CORRELATIONS = "r_participation", "r_isotropy", "r_participation_within", "r_isotropy_within"

Ends = tuple[float, float] | tuple[None, None]


@dataclass(frozen=True)
class Regime:
    datasets: int
    r_participation: float | None  # over the layers of all datasets together
    r_isotropy: float | None
    regime: str | None
    predicted_regime: str | None
    # With each dataset centred first, so that an easy dataset cannot make a correlation.
    r_participation_within: float | None
    r_isotropy_within: float | None
    regime_within: str | None
    r_participation_low: float | None = None
    r_participation_high: float | None = None
    r_isotropy_low: float | None = None
    r_isotropy_high: float | None = None
    r_participation_within_low: float | None = None
    r_participation_within_high: float | None = None
    r_isotropy_within_low: float | None = None
    r_isotropy_within_high: float | None = None
    regimes_allowed: list[str] | None = None  # by the intervals, pooled or within
    regime_settled: bool | None = None  # whether they allow no other

    @property
    def verdict(self) -> str | None:
        """Return the regime as a table or a legend may state it."""
        if not self.regime or self.regime_settled:
            return self.regime
        others = [name for name in self.regimes_allowed or () if name != self.regime]
        return f"{self.regime}?" + (f" (or {', '.join(others)})" if others else "")


def regime(r_participation: float | None, r_isotropy: float | None) -> str | None:
    """Assign a regime by thresholds that give the assignment of Table 10 in "Where to Read"."""
    if r_participation is None or r_isotropy is None:
        return None
    return "R3" if r_isotropy <= R3_MOST else "R1" if r_participation >= R1_LEAST else "R2"


def allowed_regimes(participation: Ends, isotropy: Ends) -> set[str]:
    """Return the regimes at the corners of the two intervals. No other can lie between them."""
    found = (regime(a, b) for a in participation for b in isotropy)
    return set(filter(None, found)) or {"R1", "R2", "R3"}


def correlation_interval(a: NDArray, b: NDArray) -> Ends:
    """Return Fisher's 95% interval of the correlation of two (datasets, layers) profiles.

    A layer is like its neighbours, so Bartlett's formula counts fewer points than there are.
    Every dataset passes through the same layers, so a second one adds no point.
    """
    if (r := correlation(a.ravel(), b.ravel())) is None:
        return None, None
    alike = max(0.0, _autocorrelation(a) * _autocorrelation(b))
    layers = a.shape[1]
    points = max(min(layers, FEWEST_POINTS), layers * (1 - alike) / (1 + alike))
    if points <= 3:
        return -1.0, 1.0
    reach = float(np.tanh(Z / np.sqrt(points - 3)))
    return (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach)  # tanh of a sum


def _autocorrelation(profiles: NDArray) -> float:
    """Of neighbouring layers, from the size of the steps between them."""
    return max(-1.0, float(1 - np.mean(np.diff(profiles) ** 2) / (2 * profiles.var())))


def find_regime(predicted: str | None, datasets: Sequence[ArrayLike]) -> Regime:
    """Return the regime that an encoder shows, beside the one that its objective predicts.

    datasets: for each, the (3, layers) scores, participation ratios and isotropies.
    """
    profiles = np.array(datasets, dtype=np.float64).swapaxes(0, 1)  # (3, datasets, layers)
    views = profiles, profiles - profiles.mean(axis=2, keepdims=True)
    pooled, within = (
        (correlation(scores.ravel(), ratios.ravel()), correlation(scores.ravel(), spread.ravel()))
        for scores, ratios, spread in views
    )
    ends = [correlation_interval(view[0], measure) for view in views for measure in view[1:]]
    allowed = sorted(allowed_regimes(*ends[:2]) | allowed_regimes(*ends[2:]))
    found = regime(*pooled)
    bounds: dict[str, Any] = {}
    for name, (low, high) in zip(CORRELATIONS, ends, strict=True):
        bounds |= {f"{name}_low": low, f"{name}_high": high}
    estimate = Regime(len(datasets), *pooled, found, predicted, *within, regime(*within), **bounds)
    if not found:
        return estimate
    return replace(estimate, regimes_allowed=allowed, regime_settled=len(allowed) == 1)

"""Which vectors steer which clips, and what the last layer's probe then says."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.scores import accuracy, spread

RESAMPLES = 2000


@dataclass(frozen=True)
class Trials:
    """Each clip is steered towards another class, and is a bystander to a pair of other classes."""

    classes: NDArray[np.intp]
    targets: NDArray[np.intp]
    # (clips, parts, 2, width). The parts are the clip's own pair and, with three classes or
    # more, its bystander pair. Of each there is the class difference, and then its control.
    directions: NDArray[np.float64]

    def of(self, places: Sequence[int]) -> "Trials":
        return Trials(self.classes[places], self.targets[places], self.directions[places])

    def offsets(self, strengths: Sequence[float]) -> NDArray[np.float32]:
        """Return (clips, edits, width): nothing, then every direction at each strength in turn."""
        flat = self.directions.reshape(len(self.classes), -1, self.directions.shape[-1])
        edits = [np.zeros_like(flat[:, :1]), *(strength * flat for strength in strengths)]
        return np.concatenate(edits, axis=1).astype(np.float32)


@dataclass(frozen=True)
class Steered:
    strength: float
    clips: int
    hit_rate: float  # the share of the steered clips that are called their target
    hit_rate_low: float
    hit_rate_high: float
    hit_rate_chance: float
    collateral: float | None  # the share of the bystanders whose prediction changes
    collateral_chance: float | None
    retained_accuracy: float | None  # of the bystanders
    retained_accuracy_chance: float | None
    # All that have a class, of which `clips` may be a sample.
    test_clips: int | None = field(default=None, kw_only=True)


def plan_trials(vectors: NDArray, labels: NDArray, classes: NDArray, seed: int) -> Trials:
    """vectors and labels: of train, which has every class. classes: of the clips to steer.

    The draws depend only on the labels and the seed, so every layer and encoder gets the same.
    """
    rng, count, x = np.random.default_rng(seed), labels.max() + 1, vectors.astype(np.float64)

    def directions(source: int, target: int) -> list[NDArray]:
        real, control = (
            x[names == target].mean(axis=0) - x[names == source].mean(axis=0)
            for names in (labels, rng.permutation(labels))
        )
        return [real, control * np.linalg.norm(real) / (np.linalg.norm(control) or 1)]

    targets, found = [], []
    for own in classes:
        others = np.delete(np.arange(count), own)
        targets.append(rng.choice(others))
        pairs = [(own, targets[-1]), *([tuple(rng.choice(others, 2, False))] if count > 2 else [])]
        found.append([directions(*pair) for pair in pairs])
    return Trials(classes, np.array(targets), np.array(found))


def judge_trials(
    trials: Trials, strengths: Sequence[float], predicted: NDArray, units: NDArray | None = None
) -> list[Steered]:
    """predicted: (clips, edits) classes, for `trials.offsets`. The first row is for strength 0.

    units: each clip's group.
    """
    clips, parts = trials.directions.shape[:2]
    plain = predicted[:, 0, None, None]
    edited = predicted[:, 1:].reshape(clips, len(strengths), parts, 2).swapaxes(0, 1)
    rows, units = [], np.arange(clips) if units is None else units
    for strength, found in zip(
        [0.0, *strengths], [np.tile(plain, (parts, 2)), *edited], strict=True
    ):
        hits = found[:, 0] == trials.targets[:, None]
        answers = found[None, :, 0, 0]
        ((low, high),) = spread(trials.targets, answers, units, accuracy, RESAMPLES, 0).intervals()
        damage: list[float | None] = [None] * 4
        if parts > 1:
            changed, right = found[:, 1] != plain[:, 0], found[:, 1] == trials.classes[:, None]
            damage = np.hstack([changed, right]).mean(axis=0).tolist()
        hit, chance = hits.mean(axis=0).tolist()
        rows.append(Steered(strength, clips, hit, low, high, chance, *damage))
    return rows

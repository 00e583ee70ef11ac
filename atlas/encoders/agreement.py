"""What a comparison with plain transformers found, and so how an encoder runs."""

from statistics import median
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from atlas.files import Json

# fast: a family's tuned code. plain: transformers' own forward pass. adapter: the user's code.
Path = Literal["fast", "plain", "adapter"]


class Way(NamedTuple):
    path: Path
    dtype: str


class Trial(BaseModel, frozen=True):
    """One way to run an encoder, beside plain transformers in float32."""

    path: Path = Field(description="The code that was tried.")
    dtype: str = Field(description="Its number format.")
    bounds: list[float] = Field(description="The limits on the largest and the median distance.")
    distances: list[float] = Field(
        default=[], description="The distance from plain transformers at each layer."
    )
    failure: str | None = Field(default=None, description="Why there are no distances.")

    @property
    def passed(self) -> bool:
        found, (most, usual) = self.distances, self.bounds
        return bool(found) and max(found) <= most and median(found) <= usual

    @property
    def finding(self) -> str:
        way = f"The {self.path} path in {self.dtype}"
        if not self.distances:
            return f"{way} failed: {self.failure}."
        worst = max(self.distances)
        return (
            f"{way} is {worst:.2g} from plain transformers at layer "
            f"{self.distances.index(worst)}, and {median(self.distances):.2g} at the median layer. "
            f"The bounds are {self.bounds[0]:g} and {self.bounds[1]:g}."
        )


class Agreement(BaseModel, frozen=True):
    """How the encoder ran, and the comparison with plain transformers that decided so."""

    path: Path = Field(description="The code that ran.")
    dtype: str = Field(description="Its number format.")
    hardware: str = Field(description="The device that ran it.")
    key: str = Field(description="The fingerprint of the weights, options, hardware and libraries.")
    clips: int = Field(default=0, description="How many of your clips were compared.")
    trials: list[Trial] = Field(default=[], description="The ways that were tried, in order.")
    unchecked: str | None = Field(default=None, description="Why nothing was compared.")
    reference_failed: bool = Field(default=False, description="Whether plain transformers failed.")

    @property
    def way(self) -> Way:
        return Way(self.path, self.dtype)

    @property
    def refused(self) -> list[Way]:
        return [Way(trial.path, trial.dtype) for trial in self.trials if not trial.passed]

    @property
    def identity(self) -> Json:
        """Return what it adds to the identity of cached work, beside the dtype."""
        return {"path": self.path} if self.path == "plain" else {}

    @property
    def summary(self) -> str:
        if self.unchecked:
            return f"Not checked: {self.unchecked}."
        return " ".join(trial.finding for trial in self.trials)

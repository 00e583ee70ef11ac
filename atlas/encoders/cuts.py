"""How a checkpoint is to be cut at a layer, and what a reader must know of the cut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from atlas.files import Json

LAST_STATE = "last_hidden_state"
OMIT_NONE = Field(exclude_if=lambda value: value is None)


@dataclass(frozen=True)
class CutPlan:
    model: Any  # the whole one, of transformers
    preprocessor: Any
    window_samples: int
    changes: Json  # to its config
    read: str  # the attribute of transformers' output that is the layer
    spare_block: bool = False  # whether one stays, to keep the final LayerNorm off the layer
    unused: tuple[str, ...] = ()  # prefixes of weights that the class needs, and the layer does not
    module: str | None = None  # that the class is imported from, if not transformers itself
    code: str | None = None  # the model card's, where only the loaded model tells it
    heard: str | None = None  # the card's expression for a window's timed frames, in the same way
    own_files: Sequence[str] = ()  # the names of the checkpoint's own code
    # Whether a saved cut gives the layer, where `changes` are a guess that may be withdrawn.
    proves: Callable[[Path], bool] | None = None
    # The keys of `CutModel` that differ for a layer below the cut.
    below: Callable[[int], Json] = lambda layer: {"read": hidden_state(layer), "spare_block": True}


class CutModel(BaseModel):
    """The `model` of export.json.

    A built-in family's has `read`, `spare_block` and `weights`. A user's adapter's has `cut`.
    The generic family's also has `cut` and `code`, and `module` unless the class is its own.
    It has `heard` if the layer's rows are not its frames in time order.
    """

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    class_name: Annotated[str, Field(alias="class")]
    read: Annotated[str | None, OMIT_NONE] = None
    spare_block: Annotated[bool | None, OMIT_NONE] = None
    cut: Annotated[bool | None, OMIT_NONE] = None  # false if the blocks above the layer stay
    sample_rate: int
    window_samples: int
    weights: Annotated[int | None, OMIT_NONE] = None
    module: Annotated[str | None, OMIT_NONE] = None
    code: Annotated[str | None, OMIT_NONE] = None
    heard: Annotated[str | None, OMIT_NONE] = None

    @property
    def window_seconds(self) -> float:
        return self.window_samples / self.sample_rate

    def call_code(self, function: str, arguments: str) -> str:
        """Return code that calls transformers, and reads the layer from its output."""
        states = "" if self.read == LAST_STATE else ", output_hidden_states=True"
        return f"{function}({arguments}{states}).{self.read}"


def hidden_state(layer: int) -> str:
    return f"hidden_states[{layer}]"

"""What an encoder family says of itself. Planning reads these facts, so they need no torch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from atlas.encoders.cuts import CutModel, CutPlan
from atlas.files import Json

if TYPE_CHECKING:
    from atlas.encoders.base import Encoder
    from atlas.encoders.options import Options
    from atlas.encoders.tracing import Tracer

# The pretraining objectives that the papers' tables group encoders by.
AUDIO_TEXT, MASKED_UNITS, OTHER = "audio-text", "masked units", "other"
# The keys of a config under which its audio encoder's may lie.
AUDIO_PARTS = (
    "thinker_config",
    "audio_config",
    "audio_encoder",
    "audio_encoder_config",
    "codec_config",
    "encoder_config",
)


@dataclass(frozen=True)
class Option:
    """A choice that changes a family's vectors. Its `Encoder.load` gets it as a keyword."""

    name: str  # also the key of an encoder in the config
    default: str
    noun: str  # follows the value in a sentence, as in "trimmed window"
    applies_to: str  # completes "no encoder here is ..."
    # Whether every encoder's settings hold it, as None where it does not apply. Settings key the
    # cache, so setting this on another option would have every clip extracted again.
    always_stored: bool = False


@dataclass(frozen=True)
class Preset:
    """A published checkpoint, with its size for planning without the network."""

    source: str
    depth: int = 12
    width: int = 768


@dataclass(frozen=True)
class Prior:
    """Where to read a kind of encoder when nothing is known of the task. See docs/selectors.md."""

    depth: float  # 0 is the first layer, and 1 the final one
    basis: str  # completes "It rests on ..."

    def layer(self, final: int) -> int:
        """Return the nearest layer, or the later of two, which is more like the final one."""
        return int(self.depth * final + 0.5 + 1e-9)


UNKNOWN_KIND = Prior(
    1 / 2, "no measurement of this kind of encoder, but the middle was safe in those that we ran"
)


@dataclass(frozen=True)
class Family:
    """A built-in family subclasses this. `families/generic` takes all other checkpoints."""

    model_types: tuple[str, ...] = ()  # as in config.json
    presets: Mapping[str, Preset] = field(default_factory=dict)
    objective: str = OTHER
    predicted_regime: str | None = None  # by the objective; fine-tuning can change it

    # The keys of config.json that may give its size. The defaults are transformers' usual ones.
    stage_keys: ClassVar[tuple[str, ...]] = ("depths",)  # of a list with an item for each layer
    depth_keys: ClassVar[tuple[str, ...]] = (
        "speech_encoder_layers",
        "encoder_layers",
        "encoder_num_hidden_layers",
        "num_hidden_layers",
        "conf_num_hidden_layers",
        "num_blocks",
        "num_layers",
    )
    width_keys: ClassVar[tuple[str, ...]] = ("d_model", "hidden_size")
    options: ClassVar[tuple[Option, ...]] = ()
    frames_refusal: ClassVar[str | None] = None  # why its layers are no frames in time order
    cut_notes: ClassVar[tuple[str, ...]] = ()  # the model card's lines on what a cut lacks
    # From clips of this length on, what version 0.1.0 stored in bfloat16 may be wrong.
    spoiled_seconds: ClassVar[float | None] = None

    def depth(self, config: Json) -> int | None:
        """Return the number of the last layer."""
        get = _audio_config(config).get
        stages = [len(items) for items in map(get, self.stage_keys) if isinstance(items, list)]
        return _first_count([*stages, *map(get, self.depth_keys)])

    def outlined_depth(self, source: str, folder: Path, config: Json) -> int | None:
        """Count the blocks without weights, or refuse the model, if config.json leaves that open.

        Unlike the other facts, this may import torch.
        """
        return None

    def width(self, config: Json) -> int | None:
        return _first_count(map(_audio_config(config).get, self.width_keys))

    def least_seconds(self, options: "Options") -> float:
        """Return how much audio even a short clip counts for, when a job's time is estimated."""
        return 0

    def prior(self, source: str, final: int, options: "Options") -> Prior:
        """Return the depth to propose without labels. final: the number of the last layer."""
        return UNKNOWN_KIND

    def encoder_class(self) -> "type[Encoder]":
        """Import the adapter that runs it."""
        raise NotImplementedError(f"{type(self).__name__} has no adapter")

    def plain_class(self) -> "type[Encoder]":
        """Import the adapter that runs it by transformers' own forward pass.

        In float32 it is the reference for `encoder_class`, and takes its place if that disagrees.
        """
        return self.encoder_class()

    def plan_cut(self, folder: Path, layer: int) -> CutPlan:
        """Load a checkpoint, and say how to cut it at `layer`."""
        raise NotImplementedError(f"{type(self).__name__} does not say how it is cut")

    def tracer(self, encoder: Any) -> "Tracer":
        """Return what makes an ONNX graph of a `plain_class`. The default takes the samples."""
        from atlas.encoders.tracing import SampleTracer

        return SampleTracer(encoder)

    def classifier_pools(self, options: "Options") -> bool | None:
        """Return whether transformers' classification head averages the frames that we do.

        None leaves that to a trial, where it has such a head.
        """
        return None

    def input_note(self, model: CutModel, options: "Options") -> str:
        """Return the model card's line on how a window becomes the model's input."""
        raise NotImplementedError(f"{type(self).__name__} does not describe its input")

    def frames_code(self, model: CutModel, layer: int, options: "Options") -> str:
        """Return the model card's code that returns a window's (frames, width).

        It can use `wave`, `extractor`, `model`, and `inputs`, which the extractor made of `wave`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no code for the model card")

    def heard_code(self, options: "Options") -> str:
        """Return the model card's slice of `window`'s frames that hold audio, unless all do."""
        return ""


def _audio_config(config: Json) -> Json:
    """Return the audio tower's part of a config that has several, or else all of it."""
    parts = (config.get(key) for key in AUDIO_PARTS)
    audio = next((part for part in parts if part and isinstance(part, dict)), None)
    return _audio_config(audio) if audio else config


def _first_count(values: Iterable[object]) -> int | None:
    return next((value for value in values if isinstance(value, int) and value > 0), None)

"""export.json, which says how an export was made and holds the hash of each of its files."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, PlainSerializer, SerializeAsAny

from atlas.analyses.readout import Readout, Statistic
from atlas.encoders.agreement import Agreement
from atlas.encoders.checkpoints import Checkpoint
from atlas.encoders.cuts import LAST_STATE, CutModel
from atlas.errors import InputError, examples
from atlas.files import Json, fingerprint, read_json, sha256_file, stamp, write_json
from atlas.record import Sample
from atlas.results import Interval, Model, Result, Settings
from atlas.tasks import task_of

MANIFEST, CARD = "export.json", "README.md"
# The copy of a user's adapter's file, and the folder that `Manifest.inner` tells of.
ADAPTER, CHECKPOINT = "adapter.py", "checkpoint"
PLAIN, TUNED = "probe", "tuned"  # the stems of a head's two files, .safetensors and .json
GRAPH, GRAPH_DATA = "model.onnx", "model.onnx.data"
NOVELTY = "novelty.safetensors"
KIND = "audio-atlas export"
# transformers would read these in place of the export's own files, or on top of them.
OVERRIDES = ("processor_config.json", "adapter_config.json")


@dataclass(frozen=True)
class ShippedCheckpoint(Checkpoint):
    local: bool = False  # `source` is then only the name of the folder


class ExportSettings(Settings):
    c: float
    resamples: int


class ExportScores(Model):
    """Of the head on test, beside the final layer's own head. A task may add keys."""

    model_config = ConfigDict(extra="allow")

    metric: str
    test_clips: int
    resampled: str
    test_score: float
    test_interval: Interval
    final_score: float
    final_interval: Interval
    gain: float
    gain_interval: Interval


class Calibration(Model):
    temperature: float  # already folded into the head. It is 1 if too few clips could choose it.
    test_clips: int
    error: float | None  # on test
    error_before: float | None


class Unfamiliar(Model):
    """How many test clips `embed` would mark as unlike train."""

    marked: int
    test_clips: int


class TunedScores(Model):
    """On test. The gain is over the plain probe."""

    test_score: float
    test_interval: Interval
    gain: float
    gain_interval: Interval


class TunedHead(Model):
    """It lies beside the plain probe, in files of the same form, and gives the answers."""

    layers: list[int]  # the export's own is one of them
    statistics: list[Statistic]
    c: float | None  # None where the fit chooses its own penalty
    scores: TunedScores | None
    calibration: Calibration | None
    models: list[CutModel] = Field(default_factory=list)  # how the cut gives each of `layers`

    @property
    def readout(self) -> Readout:
        return Readout(tuple(self.layers), tuple(self.statistics))


class Graph(Model):
    """How model.onnx compared with `embed`. A difference is the largest, by the output's name."""

    sounds: int  # synthetic, of different lengths
    clips: int  # of the run
    differences: dict[str, float]  # in float32
    mixed_differences: dict[str, float] | None  # in bfloat16, on the clips or else the sounds
    weights_apart: bool  # in GRAPH_DATA


class Manifest(Result):
    """The content of export.json. `write_manifest` fills in the last two."""

    kind: str
    encoder: str
    dataset: str
    task: str
    selected_layer: int
    final_layer: int
    layer: int
    width: int
    method: str
    proposal: bool
    checkpoint: Annotated[ShippedCheckpoint, PlainSerializer(Checkpoint.as_json)]
    readout: str
    settings: ExportSettings
    classes: list[str]
    characters: list[str]
    train_clips: int
    sample: Sample | None = None  # if the run read only a part of its corpus
    fitted_seconds: Interval | None = None
    scores: SerializeAsAny[ExportScores] | None
    warnings: list[str]
    model: CutModel  # how the cut gives `layer`
    calibration: Calibration | None = None  # of the plain probe, as `scores` are
    tuned: TunedHead | None = None
    unfamiliar: Unfamiliar | None = None  # if it has the file NOVELTY
    pipeline: bool = False  # whether transformers' classification head is the plain probe
    onnx: Graph | None = None
    agreement: Agreement | None = None  # of the run. It spares the check on the same machine.
    files: dict[str, str] = Field(default_factory=dict)
    sha256: str = ""

    @property
    def depth(self) -> int:
        """Return the layer at which the encoder is cut."""
        return self.tuned.layers[-1] if self.tuned else self.layer

    @property
    def inner(self) -> bool:
        """Return whether the encoder that runs is in CHECKPOINT: an adapter's, or a second cut.

        Code that reads the layer as `last_hidden_state` would get another from a deeper cut, with
        no error. So the top folder then keeps the cut at `layer`.
        """
        second = self.depth > self.layer and self.model.read == LAST_STATE
        return second or bool(self.checkpoint.adapter)

    @property
    def head_name(self) -> str:
        """Return the card's word for the pooled head that gives the answers."""
        return "tuned head" if self.tuned else "probe"

    @property
    def head_c(self) -> float:
        """Return the C of that head."""
        return (self.tuned and self.tuned.c) or self.settings.c


def write_manifest(folder: Path, export: Manifest) -> Json:
    """Hash the folder's files, then the manifest itself. Return what was written."""
    files = {name: sha256_file(folder / name) for name in _contents(folder)}
    content = stamp(export.replace(files=files).as_dict())
    write_json(folder / MANIFEST, {**content, "sha256": fingerprint(content)})
    return read_json(folder / MANIFEST)


def read_manifest(folder: Path) -> tuple[Manifest, list[str]]:
    """Return the manifest, once the export has proved whole, and any warnings."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not an export: there is no such folder.")
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not an export: it has no {MANIFEST}. 'audio-atlas export' writes one."
        )
    content = read_json(folder / MANIFEST)
    if content.get("sha256") != fingerprint({k: v for k, v in content.items() if k != "sha256"}):
        raise _damaged(folder, f"{MANIFEST} is not as it was written")
    task_of(content, folder / MANIFEST)
    manifest, warnings = Manifest.parse(content, folder / MANIFEST), []
    for name, expected in manifest.files.items():
        present = (folder / name).is_file()
        if present and sha256_file(folder / name) == expected:
            continue
        cause = f"{name} is not as it was written" if present else f"{name} is missing"
        if name != CARD:
            raise _damaged(folder, cause)
        warnings.append(f"{folder}: {cause}. That changes no result.")
    for name in set(_contents(folder)).difference(manifest.files):
        if (
            name in OVERRIDES
            or (manifest.checkpoint.own_code and name.endswith(".py"))
            or (manifest.inner and name.startswith(f"{CHECKPOINT}/") and "/." not in name)
        ):
            raise _damaged(folder, f"{name} was added, and would change how it loads")
    return manifest, warnings


def check_replaceable(folder: Path) -> None:
    """Refuse to write where anything but an earlier export would be lost."""
    if folder == Path.cwd():
        raise InputError(f"{folder} is the working directory. Name a folder inside it with -o.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    manifest: Json = {}
    with suppress(InputError, OSError):
        manifest = read_json(folder / MANIFEST)
    if manifest.get("kind") != KIND:
        raise InputError(f"{folder} exists and is not an export. Name another folder with -o.")
    ours = {MANIFEST, *manifest.get("files", ())}
    if others := sorted(set(_contents(folder)) - ours):
        raise InputError(
            f"{folder} holds more than an export: {examples(others)}. Replacing it would delete "
            "that. Name another folder with -o."
        )


def _contents(folder: Path) -> list[str]:
    """Return the names in the folder, with the checkpoint's files in place of their folder."""
    inner = [path for path in (folder / CHECKPOINT).rglob("*") if not path.is_dir()]
    outer = [path for path in folder.iterdir() if not (inner and path.name == CHECKPOINT)]
    return sorted(path.relative_to(folder).as_posix() for path in (*outer, *inner))


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is damaged or was edited: {cause}. Copy or export it again.")

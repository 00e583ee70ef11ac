"""What every stored result is made of. Each stage's own result is in that stage's module."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError
from typing_extensions import dataclass_transform  # typing's knows frozen_default from 3.12

from atlas.checks import Caveat, Gravity, gravest_first
from atlas.encoders.checkpoints import Checkpoint
from atlas.encoders.options import OPTION_NAMES, Options
from atlas.errors import InputError
from atlas.files import FORMAT_VERSION, Json, StrPath, read_json, write_json

if TYPE_CHECKING:
    from atlas.report.charts import Chart
    from atlas.report.study import CellResults

Interval = list[float]  # the two ends of a 95% interval
# Descriptions that several keys of the record share. The manual lists such keys together.
INTERVAL = "The 95% interval of the figure of that name."
GEOMETRY = "A measure of the geometry of train's vectors."
StoredCheckpoint = Annotated[Checkpoint, PlainSerializer(Checkpoint.as_json)]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(Field,))
class Model(BaseModel, frozen=True):
    """A field that was never given is left out of the file, where one given as None is null."""

    model_config = ConfigDict(defer_build=True, validate_by_name=True, serialize_by_alias=True)

    @classmethod
    def parse(cls, content: Json, path: StrPath) -> Self:
        """content: what was read from `path`."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise InputError(f"{path} is damaged ({cause}). Delete it and run again.") from error

    def as_dict(self) -> Json:
        return self.model_dump(exclude_unset=True)

    def replace(self, **changes: object) -> Self:
        """pydantic would take a misspelt name, and leave it out of the file."""
        unknown = changes.keys() - type(self).model_fields.keys()
        if unknown and self.model_extra is None:
            raise TypeError(f"{type(self).__name__} has no field '{min(unknown)}'.")
        return self.model_copy(update=changes)


class Result(Model):
    """The content of one JSON file. Writing it fills in these two fields."""

    format_version: int = Field(
        default=FORMAT_VERSION, description="The version of the file's format."
    )
    versions: dict[str, str] = Field(
        default_factory=dict, description="The versions of the libraries that wrote it."
    )

    @classmethod
    def read(cls, path: StrPath) -> Self:
        return cls.parse(read_json(path), path)

    def write(self, path: StrPath) -> None:
        write_json(path, self.as_dict())


class Raised(Model):
    """The check that gave a warning. docs/checks.md lists them."""

    name: str = Field(description="The check's name.")
    gravity: Gravity = Field(description="How serious it is.")


class Warned(Model):
    """The gravest warning comes first. `checks` has an entry for each, or is absent."""

    warnings: list[str] = Field(
        description="The reasons to doubt the figures, with the gravest first."
    )
    checks: list[Raised] = Field(
        default_factory=list, description="The check that gave each warning."
    )

    @staticmethod
    def of(warnings: Iterable[str]) -> Json:
        """Return these two fields."""
        found = gravest_first(warnings)
        checks = [Raised(name=one.check, gravity=one.gravity) for one in found]
        return {"warnings": list(map(str, found)), "checks": checks}

    @property
    def caveats(self) -> list[Caveat]:
        if len(self.checks) != len(self.warnings):
            return gravest_first(self.warnings)
        pairs = zip(self.warnings, self.checks, strict=True)
        return [Caveat(text, raised.name, raised.gravity) for text, raised in pairs]

    def warned(self, *more: str) -> Self:
        return self.replace(**self.of([*self.caveats, *more]))


class Settings(Model):
    """How the vectors were extracted. The family's options and later stages add keys."""

    model_config = ConfigDict(extra="allow")

    precision: str = Field(description="The precision that was asked for.")
    dtype: str = Field(description="The number format that ran.")
    max_seconds: float | None = Field(description="The crop of each clip, if any.")
    seed: int = Field(description="The seed of the splits and draws.")

    @property
    def options(self) -> Options:
        return Options.of(self.model_extra or {})


class ProbeSettings(Settings):
    protocol: str = Field(description="The protocol that applied.")
    c: float = Field(description="The inverse strength of the probe's penalty.")
    folds: int = Field(description="The folds of cross-validation.")
    resamples: int = Field(description="The most times that a score was taken again.")


class Made(Model):
    """The weights and the settings that something comes from."""

    checkpoint: StoredCheckpoint
    settings: Settings

    def made(self, **settings: object) -> Json:
        """Return these two fields for a result that rests on this one, and adds settings."""
        return {"checkpoint": self.checkpoint, "settings": self.settings.as_dict() | settings}


@dataclass(frozen=True)
class Columns:
    """A file under tables/. Its rows are in the result's field or property of the same name."""

    name: str
    row: Any  # a model or a dataclass
    # With spaces between them. Each is a field of the row, or says what the row is about:
    # encoder, dataset, layer, metric or protocol. * stands for the row's other fields.
    order: str
    seeded: str = ""  # the measures whose spread over the seeds goes to spread.csv
    keys: str = ""  # what tells a layer's rows of one seed apart

    @property
    def header(self) -> list[str]:
        """A row says which options its encoders had, since they change the function of audio."""
        if issubclass(self.row, Model):
            own = [field.alias or name for name, field in self.row.model_fields.items()]
        else:
            own = [field.name for field in fields(self.row)]
        named = self.order.split()
        names = self.order.replace("*", " ".join(n for n in own if n not in named)).split()
        if "other_encoder" in names:
            names += [f"other_{option}" for option in OPTION_NAMES]
        return [*names, *(OPTION_NAMES if "encoder" in names else ())]


CELL, LAYER, SCORED = "encoder dataset", "encoder dataset layer", "metric protocol"


class NotApplicable(Exception):
    """The analysis does not apply. That is recorded, and is no failure."""


class Analysis(Result):
    """The result of a stage that may not apply. Its job fills in the first five fields."""

    analysis: str = ""  # the stage's name
    encoder: str = ""
    dataset: str = ""
    asked: str = ""  # a layer's number or role
    skipped: str | None = None

    protocol: str | None = None  # of its scores, where it is not the record's

    TABLES: ClassVar[tuple[Columns, ...]] = ()
    SECTION: ClassVar[str] = "Across the layers"  # of the cell's page, for `charts`

    def is_of(self, layer: int | None) -> bool:
        return True

    def charts(self, cell: "CellResults") -> Iterator["Chart"]:
        """Yield charts for the cell's page. Of a stage that runs by layer, one result is asked."""
        yield from ()

    def layer_charts(self, cell: "CellResults", layer: int) -> Iterator["Chart"]:
        """Yield charts for the page's section on an audited layer."""
        yield from ()


class Skipped(Analysis):
    skipped: str


class CellAnalysis(Made, Analysis):
    """Of one encoder on one dataset."""


class LayerAnalysis(CellAnalysis):
    layer: int

    def is_of(self, layer: int | None) -> bool:
        return layer == self.layer


class HeadAnswers(Model):
    """The rows of test, as the task's measure takes them. Every encoder has the same rows."""

    truth: list[int]
    units: list[int]
    answers: dict[int, list[Any]]  # by layer


class HeadScores(CellAnalysis):
    """What a task's own stages found, where probes of pooled vectors cannot score a layer."""

    best_layer: int  # on validation
    tested: HeadAnswers | None = None


class Comparison(Analysis):
    """Of several cells."""

    sources: dict[str, Made]
    left_out: list[str] = Field(default_factory=list)  # datasets of another task than the sources
    settings: dict[str, Any] = Field(default_factory=dict)


def sources(names: Iterable[str], results: Iterable[Made]) -> dict[str, Made]:
    return {name: Made(**result.made()) for name, result in zip(names, results, strict=True)}


Kind = TypeVar("Kind", bound=Analysis)


def of_kind(analyses: Iterable[Analysis], kind: type[Kind]) -> list[Kind]:
    """Return the results of one kind. Where two roles are one layer, the first stands for both."""
    found: dict[tuple, Kind] = {}
    for one in analyses:
        if isinstance(one, kind):
            layer = one.layer if isinstance(one, LayerAnalysis) else None
            found.setdefault((one.analysis, one.encoder, one.dataset, layer), one)
    return list(found.values())


def find(analyses: Iterable[Analysis], kind: type[Kind], layer: int | None = None) -> Kind | None:
    """Return the result of one kind, unless it was skipped. layer: of a stage by layer."""
    return next((one for one in of_kind(analyses, kind) if one.is_of(layer)), None)

"""Every setting. `python -m atlas.manual` writes config/config.yaml and the manual from these."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from atlas.corpora.roles import check_roles
from atlas.encoders.options import Options
from atlas.errors import InputError, did_you_mean
from atlas.files import Json, StrPath, absolute
from atlas.limits import FEWEST_SAMPLED, MAX_CONFIG_BYTES, MAX_SECONDS, MIN_SECONDS
from atlas.tasks import CHOOSABLE_METRICS, TASKS

ROLES = ("selected", "geometry", "middle", "final")
# A name is a folder, and a wildcard of the workflow.
NOT_IN_NAMES = re.compile(r"[{}/\\\x00-\x1f\x7f]|^\.")
PATH_VARIABLE = re.compile(r"<[a-z][a-z0-9_]*>")  # Snakemake would put a path in its place
LONGEST_NAME = 100  # bytes
MOST_VALUES = 20  # of a list whose every value is another round of work
TEXT_KEYS = (
    "output",
    "cache",
    "encoders",
    "datasets",
    "name",
    "checkpoint",
    "revision",
    "path",
    "label",
    "target",
    "noise_folder",
)
OCTAL = re.compile(r"0\d")
NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")

if TYPE_CHECKING:
    TaskName = str
    MetricName = str
else:
    TaskName, MetricName = Literal[*TASKS], Literal[*CHOOSABLE_METRICS]
Method = Literal[
    "auto",
    "probe",
    "evidence",
    "few_shot",
    "weighted",
    "geometry_pool",
    "guided",
    "prior",
    "geometry",
    "concentration",
    "third",
    "middle",
    "final",
]


def _check_name(name: str) -> str:
    if not name or NOT_IN_NAMES.search(name) or len(name.encode()) > LONGEST_NAME:
        raise ValueError(
            f"{name!r} cannot be a name. A name has 1 to {LONGEST_NAME} bytes, no slash or "
            "brace, and no leading dot"
        )
    if found := PATH_VARIABLE.search(name):
        raise ValueError(
            f"{name!r} cannot be a name, because Snakemake reads {found[0]} as a variable. Leave "
            "out the angle brackets"
        )
    return name


def _derived_name(text: str) -> str:
    name = NOT_IN_NAMES.sub("_", text)
    name = re.sub("[<>]", "_", name) if PATH_VARIABLE.search(name) else name
    return name.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")


def _distinct(values: list[float]) -> list[float]:
    if len(values) > MOST_VALUES:
        raise ValueError(f"has more than {MOST_VALUES} values")
    return list(dict.fromkeys(values))


Name = Annotated[str, AfterValidator(_check_name)]
Text = Annotated[str, Field(min_length=1)]
Weights = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=1, max_length=100)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Distinct = AfterValidator(_distinct)

# The keys that every kind of dictionary has.
Expansion = Annotated[
    int, Field(ge=1, le=64, description="The features for each dimension of the layer.")
]
Active = Annotated[Count, Field(description="The active features, at most half the layer's width.")]
FirstActive = Annotated[
    Count, Field(description="k falls from this over the first half of training.")
]
Epochs = Annotated[Count, Field(description="The passes over the train vectors.")]
Steps = Annotated[int, Field(ge=0, description="The fewest steps, except under protocol paper.")]
BatchSize = Annotated[Count, Field(description="The vectors in one batch.")]
LearningRate = Annotated[Rate, Field(description="The optimiser's learning rate.")]
FirstSeed = Annotated[Seed, Field(description="Each of seeds is added to this.")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {did_you_mean(str(key), cls.model_fields)}")
            # pydantic would read it as 1 or 0
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"'{key}' cannot be true or false. If it is text, quote it")
        # YAML reads a key with nothing after it as null, which here means the default.
        return {key: value for key, value in given.items() if value is not None}


class EncoderConfig(Section):
    name: Name = Field(
        default="",
        description="Its name in paths, by default the preset or the last part of the id.",
    )
    checkpoint: Text = Field(default="", description="A preset, a Hugging Face id or a folder.")
    revision: Text | None = Field(
        default=None, description="A branch, tag or commit on Hugging Face."
    )
    adapter: Text | None = Field(
        default=None, description="Your own adapter, as FILE.py:CLASS or MODULE:CLASS."
    )
    trust_remote_code: bool = Field(
        default=False,
        strict=True,
        description="Whether the model's own code may run. An id then needs a commit as its "
        "revision.",
    )
    whisper_window: Literal["padded", "trimmed"] = Field(
        default="padded",
        description="Whether Whisper pads each clip to 30 s, or reads only the clip.",
    )

    @model_validator(mode="after")
    def _fill(self) -> Self:
        if not (self.checkpoint or self.name):
            raise ValueError("an encoder needs a checkpoint")
        self.checkpoint = self.checkpoint or self.name
        self.name = self.name or _derived_name(Path(self.checkpoint).absolute().name)
        return self

    @property
    def options(self) -> Options:
        return Options.of(vars(self))


class DatasetConfig(Section):
    name: Name = Field(
        default="",
        description="Its name in paths, by default the folder's name or the table's stem.",
    )
    path: Text = Field(description="A folder, or a table of clips.")
    label: Text | None = Field(
        default=None, description="The column of labels, if it is not called label."
    )
    target: Text | None = Field(
        default=None,
        description="The column for objective alignment, such as a phoneme or a speaker.",
    )
    columns: dict[str, str] | None = Field(
        default=None,
        description="Other headings for a table's roles, as in {path: file}. An empty heading "
        "means no column.",
    )
    task: TaskName | None = Field(
        default=None, description="The task, which is needed only if the data could mean several."
    )
    metric: MetricName | None = Field(
        default=None,
        description="The score of classes, by default accuracy, or macro_f1 for CREMA-D.",
    )
    max_seconds: float | None = Field(
        default=None,
        ge=MIN_SECONDS,
        le=MAX_SECONDS,
        description="How much of each clip is read, by default all of it or a known layout's crop.",
    )
    max_clips: int | None = Field(
        default=None,
        ge=FEWEST_SAMPLED,
        description="The size of a seeded sample that is read in place of the whole corpus.",
    )
    picked_in: list[Text] | None = Field(
        default=None,
        description="Tables of `suggest` that say how its labelled clips were picked, so that the "
        "record can tell a biased score. `select` adds those that it finds.",
    )

    @model_validator(mode="after")
    def _fill(self) -> Self:
        check_roles(self.columns or {}, self.label)
        path = Path(absolute(self.path))
        self.name = self.name or _derived_name(path.name if path.is_dir() else path.stem)
        return self


class ExtractionConfig(Section):
    batch_seconds: float | None = Field(
        default=None,
        gt=0,
        description="The audio in one batch, by default 40 s on a processor and 240 s on a GPU.",
    )
    shard_clips: Count = Field(
        default=20_000, description="More clips than this are encoded in shards, by separate jobs."
    )


class ProbeConfig(Section):
    c: float = Field(
        default=1.0, gt=0, description="The inverse strength of the logistic regression's penalty."
    )
    folds: int = Field(
        default=5,
        ge=2,
        le=100,
        description="The folds of cross-validation, where there is no validation split.",
    )


class SelectionConfig(Section):
    method: Method = Field(default="auto", description="The selector that decides.")
    shots: int = Field(
        default=5,
        ge=1,
        description="The labels per class that few_shot, weighted and geometry_pool see.",
    )
    concentration_k: int = Field(
        default=10, ge=1, description="The number of principal axes that concentration adds up."
    )


class BootstrapConfig(Section):
    resamples: int = Field(
        default=2000,
        ge=100,
        le=100_000,
        description="The most times that a score is taken again for its interval.",
    )


class SimilarityConfig(Section):
    max_clips: int = Field(
        default=2048,
        ge=4,
        le=16384,
        description="The train clips sampled for CKA. Memory grows with its square.",
    )


class SeparabilityConfig(Section):
    ridge: float = Field(
        default=0.1,
        gt=0,
        description="The Fisher signal's ridge, as a share of the layer's mean variance.",
    )
    units: int = Field(
        default=8,
        ge=2,
        description="The k-means units that stand in for a dataset's target column.",
    )


class JudgingConfig(Section):
    draws: int = Field(
        default=20,
        ge=1,
        le=1000,
        description="How often labels are drawn for a selector, at each budget.",
    )
    probe_draws: int = Field(
        default=1,
        ge=0,
        description="How many of those draws judge probe too, which cross-validates every layer.",
    )


class PruningConfig(Section):
    tolerances: Weights = Field(
        default=[0.0, 0.005, 0.01, 0.02, 0.05],
        description="The losses of score for which the earliest exit is found.",
    )
    cost_weights: Weights = Field(
        default=[0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0],
        description="The amounts of score that the whole encoder's cost may be worth.",
    )


class TranscoderConfig(Section):
    expansion: Expansion = 5
    k: Active = 16
    epochs: Epochs = 20
    min_steps: Steps = 300
    batch_size: BatchSize = 512
    learning_rate: LearningRate = 9e-4
    seed: FirstSeed = 17

    def recipe(self, protocol: str) -> Json:
        """The papers count epochs only, however few steps that makes."""
        steps = 0 if protocol == "paper" else self.min_steps
        return {"first_k": self.k, **self.model_dump(), "min_steps": steps}


class SaeConfig(TranscoderConfig):
    expansion: Expansion = 6
    k: Active = 75
    first_k: FirstActive = 130
    epochs: Epochs = 600
    min_steps: Steps = 1800
    batch_size: BatchSize = 128
    learning_rate: LearningRate = 1e-4
    seed: FirstSeed = 13


class FrameFeaturesConfig(TranscoderConfig):
    max_clips: int = Field(
        default=2000,
        ge=10,
        description="The most clips that are read, of which a fifth are held out.",
    )
    max_frames: int = Field(
        default=150_000, ge=1000, description="The most frames that are read and held in memory."
    )
    expansion: Expansion = 3
    k: Active = 32
    first_k: FirstActive = 64
    epochs: Epochs = 7
    min_steps: Steps = 200
    batch_size: BatchSize = 1024
    learning_rate: LearningRate = 3e-3
    seed: FirstSeed = 19

    def recipe(self, protocol: str) -> Json:
        return self.model_dump(exclude={"max_clips", "max_frames"})


class AsrConfig(Section):
    learning_rate: Rate = Field(default=3e-3, description="The head's first learning rate.")
    batch_frames: Count = Field(default=2000, description="The frames in one batch.")
    patience: Count = Field(
        default=2,
        description="The rounds without progress before the rate is cut. The second cut ends "
        "training.",
    )
    max_rounds: Count = Field(
        default=60, description="The most rounds. A round is an epoch, but 30 to 200 steps."
    )


class FeaturesConfig(Section):
    min_support: int = Field(
        default=5,
        ge=1,
        description="The labelled train clips that a feature must fire on, for supported_ratio.",
    )


class AblationConfig(Section):
    drop: float = Field(
        default=0.5,
        gt=0,
        le=1,
        description="The share of the recall that the minimum sufficient feature set removes.",
    )
    max_features: int = Field(
        default=512, ge=1, le=8192, description="The largest set of features that is tried."
    )


class CorruptionsConfig(Section):
    noise: Annotated[list[Annotated[float, Field(ge=-60, le=120)]], Distinct] = Field(
        default=[20.0, 10.0, 0.0], description="The ratios of signal to white noise, in dB."
    )
    reverb: Annotated[list[Annotated[float, Field(ge=0.01, le=10)]], Distinct] = Field(
        default=[0.3, 1.0],
        description="The reverberation times (RT60) of synthetic rooms, in seconds.",
    )
    low_pass: Annotated[list[Annotated[float, Field(ge=20, lt=8000)]], Distinct] = Field(
        default=[4000.0, 1000.0], description="The cut-offs of a low-pass filter, in Hz."
    )
    clipping: Annotated[list[Annotated[float, Field(ge=0.001, le=1)]], Distinct] = Field(
        default=[0.3, 0.05], description="The shares of a clip's peak at which it is clipped."
    )
    speed: Annotated[list[Annotated[float, Field(ge=0.5, le=2)]], Distinct] = Field(
        default=[0.9, 1.1], description="The factors of speed, which move the pitch too."
    )
    noise_folder: Text | None = Field(
        default=None,
        description="Recordings of your own noise, which is added at the ratios in noise.",
    )
    sample: int = Field(
        default=40,
        ge=1,
        description="The clips outside test that are corrupted too, for the drift terms of V.",
    )
    max_clips: Count | None = Field(
        default=None,
        description="The most test clips that are corrupted. Unset, it is a tenth of the corpus "
        "and at least 40, or all under protocol paper.",
    )

    def budget(self, clips: int, protocol: str) -> int:
        """clips: of the corpus. The default suite then costs about as much as extracting it."""
        return self.max_clips or (clips if protocol == "paper" else max(40, clips // 10))

    @model_validator(mode="after")
    def _noise_has_levels(self) -> Self:
        if self.noise_folder and not self.noise:
            raise ValueError("noise_folder is added at the levels in noise, which is empty")
        return self


class SteeringConfig(Section):
    strengths: Annotated[list[Annotated[float, Field(gt=0, le=100)]], Distinct] = Field(
        default=[0.5, 1.0, 2.0],
        description="The multiples of the difference of two class means. 0 always runs.",
    )
    max_clips: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The most labelled test clips that take part. Unset, it is a twentieth of the "
        "corpus, from 20 to 200, but 200 at the final layer and under protocol paper.",
    )

    @property
    def most(self) -> int:
        return self.max_clips or 200

    def budget(self, clips: int, protocol: str) -> int:
        """clips: of the corpus."""
        whole = self.max_clips or protocol == "paper"
        return self.most if whole else min(self.most, max(20, clips // 20))


class RiskConfig(Section):
    cost: float = Field(
        default=0.05, ge=0, description="The penalty for the share of the encoder's operations."
    )
    rank: float = Field(
        default=0.05,
        ge=0,
        description="The penalty for the participation ratio over the layer's width.",
    )
    drift: float = Field(default=0.1, ge=0, description="The penalty for centred drift.")
    feature_drift: float = Field(default=0.1, ge=0, description="The penalty for feature drift.")
    retention: float = Field(
        default=0.05, ge=0, description="The bonus for retaining the classical descriptors."
    )


class ReportConfig(Section):
    audio_mb: float = Field(
        default=30.0,
        ge=0,
        le=500,
        description="The megabytes of sounds and spectrograms. 0 leaves them out.",
    )
    excerpt_seconds: float = Field(
        default=4.0,
        ge=0.1,
        le=60,
        description="The length of an excerpt, which is a clip's loudest part.",
    )


class Config(Section):
    output: Text = Field(default="results", description="The results folder.")
    cache: Text | None = Field(
        default=None,
        description="The folder of cached vectors, by default OUTPUT/cache. Runs may share one.",
    )
    precision: Literal["mixed", "float32"] = Field(
        default="mixed",
        description="mixed uses bfloat16 where the hardware has it, and float32 is exact.",
    )
    protocol: Literal["holdout", "paper", "folds"] = Field(
        default="holdout",
        description="Which clips choose the layer, and which score it. paper flatters the result.",
    )
    seed: Seed = Field(
        default=0, description="The seed of splits, folds, draws, corruptions and controls."
    )
    seeds: Annotated[list[Seed], Distinct, Field(min_length=1)] = Field(
        default=[0],
        description="Each trains every SAE, transcoder and CTC head anew, to show their spread.",
    )
    max_skipped: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="A run stops if a larger share of a dataset's clips cannot be read.",
    )
    tune: bool = Field(
        default=False,
        description="Whether a richer head is chosen on validation, which the export then uses.",
    )
    test_fraction: float = Field(
        default=0.2,
        gt=0,
        lt=1,
        description="The share that is held out where a dataset has no split of its own.",
    )
    encoders: list[EncoderConfig] = Field(
        default=[], description="The encoders. Each is a checkpoint, or a mapping of keys."
    )
    datasets: list[DatasetConfig] = Field(
        default=[], description="The datasets. Each is a path, or a mapping of keys."
    )
    layers: Literal["all"] | list[int | str] = Field(
        default=["selected", "final"],
        description="Where SAEs, ablation, steering and extra CTC heads run: all, or a list of "
        "numbers and of selected, geometry, middle and final.",
    )
    extraction: ExtractionConfig = Field(
        default=ExtractionConfig(), description="How clips go through an encoder."
    )
    probe: ProbeConfig = Field(
        default=ProbeConfig(), description="The probes that score each layer."
    )
    selection: SelectionConfig = Field(
        default=SelectionConfig(), description="How the layer is chosen."
    )
    bootstrap: BootstrapConfig = Field(default=BootstrapConfig(), description="The 95% intervals.")
    similarity: SimilarityConfig = Field(
        default=SimilarityConfig(), description="The audit's comparison of layers."
    )
    separability: SeparabilityConfig = Field(
        default=SeparabilityConfig(),
        description="The audit's Fisher signal and objective alignment.",
    )
    judging: JudgingConfig = Field(
        default=JudgingConfig(), description="The audit's judging of the selectors."
    )
    pruning: PruningConfig = Field(default=PruningConfig(), description="The audit's early exits.")
    asr: AsrConfig = Field(default=AsrConfig(), description="The CTC heads of speech recognition.")
    sae: SaeConfig = Field(
        default=SaeConfig(), description="The audit's sparse autoencoders of clips."
    )
    transcoder: TranscoderConfig = Field(
        default=TranscoderConfig(), description="The audit's transcoders."
    )
    frame_features: FrameFeaturesConfig = Field(
        default=FrameFeaturesConfig(),
        description="The audit's sparse autoencoder of the selected layer's frames.",
    )
    features: FeaturesConfig = Field(
        default=FeaturesConfig(), description="The audit's monosemantic features."
    )
    ablation: AblationConfig = Field(
        default=AblationConfig(), description="The audit's removal of features."
    )
    corruptions: CorruptionsConfig = Field(
        default=CorruptionsConfig(),
        description="The audit's corruptions. An empty list leaves one out.",
    )
    steering: SteeringConfig = Field(
        default=SteeringConfig(), description="The audit's steering from one class to another."
    )
    risk: RiskConfig = Field(
        default=RiskConfig(),
        description="The weights of the risk-aware utility V, in units of score.",
    )
    report: ReportConfig = Field(default=ReportConfig(), description="The report's sounds.")

    @field_validator("encoders", "datasets", mode="before")
    @classmethod
    def _expand(cls, given: Any, info: Any) -> Any:
        key = "checkpoint" if info.field_name == "encoders" else "path"
        if not isinstance(given, list):
            raise ValueError("must be a list, with a dash before each entry")
        return [{key: entry} if isinstance(entry, str | int | date) else entry for entry in given]

    @field_validator("encoders", "datasets")
    @classmethod
    def _distinct(cls, entries: list[Any]) -> list[Any]:
        seen = set()
        for entry in entries:
            if entry.name.casefold() in seen:  # many file systems ignore case
                raise ValueError(f"two are named '{entry.name}'. Give one a 'name' of its own")
            seen.add(entry.name.casefold())
        return entries

    @field_validator("layers", mode="before")
    @classmethod
    def _layers(cls, given: Any) -> Any:
        if given != "all" and not (
            isinstance(given, list)
            and all(layer in ROLES or (type(layer) is int and layer >= 0) for layer in given)
        ):
            raise ValueError(f"must be 'all', or a list of numbers and of {', '.join(ROLES)}")
        return given


def parse_config(given: Any, source: StrPath) -> Config:
    """Validate plain data. `source` names it in an error."""
    try:
        return Config.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{source}: " + " ".join(map(_explain, error.errors()))) from None


def _explain(error: Any) -> str:
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"])
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "string_type" and isinstance(error["input"], date):
        cause = f"{error['input']} is read as a date. Put quotes around it"
    elif error["type"] == "missing":
        cause = "is missing"
    else:
        wanted = "keys and values" if error["type"] == "model_type" else None
        cause = f"should be {wanted}" if wanted else error["msg"].removeprefix("Input ")
        cause += f", not {error['input']!r:.80}"
    return (f"{place[1:]}: " if place else "") + cause + ("" if cause[-1] in ".?" else ".")


class StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """In silence, PyYAML keeps the last of a repeated key, and reads 010 as 8."""
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is repeated", key.start_mark)
            seen.add(str(key.value))
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if item.tag in NUMBER_TAGS and (key.value in TEXT_KEYS or OCTAL.match(item.value)):
                    self._check_spelling(item)
        return super().construct_mapping(node, deep)

    def _check_spelling(self, node: yaml.ScalarNode) -> None:
        if (number := str(self.construct_object(node))) != node.value:
            problem = f"{node.value} would be read as {number}. Put quotes around it"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)


def read_config(path: StrPath) -> Json:
    """Return a YAML or JSON file's own keys, once they have proved valid."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_CONFIG_BYTES / 1e6:g} MB for a config.")
    try:
        given = yaml.load(content, StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Replace its no-break spaces with plain ones." if b"\xc2\xa0" in content else ""
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}.{hint}") from error
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is not valid YAML in UTF-8: {cause}.") from error
    parse_config(given or {}, path)
    return given or {}

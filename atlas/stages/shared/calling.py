"""The one way in which a stage is called, by the workflow and by the Python API.

A stage's parameters are named as its rule's inputs, outputs, params and wildcards, and `job` is
its `Job`. It names only those that it needs. A parameter's type says what is made of the value:

- A result is read from its file. `| Skipped` admits one that did not apply, `| None` admits an
  input with no file, and `list[...]` reads each of several.
- A dataclass or a section of the config is made from a param's keys.
- If the rule has nothing of that name, the class is called as a stage is. So `cell: Cell` gets the
  rule's `store` and `clips`.

A keyword-only parameter is for other callers, and keeps its default.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from inspect import isclass, signature
from pathlib import Path
from pkgutil import iter_modules
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from atlas import stages
from atlas.errors import InputError
from atlas.files import StrPath, read_json
from atlas.record import Record
from atlas.report.progress import Reporter
from atlas.results import Analysis, NotApplicable, Result, Skipped
from atlas.tasks import parse_record

Progress = Callable[[float, float], None]  # takes the work that is done, and all of it
Returned = TypeVar("Returned")
STAGES = [module.name for module in iter_modules(stages.__path__) if not module.ispkg]


@dataclass(frozen=True)
class Job:
    """Where a stage runs and keeps its work, which changes no result."""

    title: str  # as in 'whisper-tiny on esc10, layer 3'
    reporter: Reporter
    cache: StrPath
    device: str = "cpu"
    threads: int = 1
    batch_seconds: float | None = None
    tune: bool = False  # whether extraction also caches what tuning will need

    def progress(self, task: str) -> Progress:
        return partial(self.reporter.progress, task)


def find_stage(name: str) -> Callable[..., Result | None]:
    return getattr(import_module(f"atlas.stages.{name}"), name)


def result_type(name: str) -> type[Analysis]:
    return get_type_hints(find_stage(name))["return"]


def run_stage(name: str, given: Mapping[str, Any]) -> Result | None:
    """Return what belongs in the rule's first output, or None if the stage wrote that itself."""
    try:
        result = call(find_stage(name), given)
    except NotApplicable as reason:
        result = Skipped(skipped=str(reason))
    if not isinstance(result, Analysis):
        return result
    fields = {"encoder": "encoder", "dataset": "dataset", "asked": "layer"}
    about = {field: given[wildcard] for field, wildcard in fields.items() if wildcard in given}
    return result.replace(analysis=name, skipped=result.skipped, **about)


def call(function: Callable[..., Returned], given: Mapping[str, Any]) -> Returned:
    arguments = {}
    for name, parameter in signature(function).parameters.items():
        if name in given and parameter.kind is not parameter.KEYWORD_ONLY:
            arguments[name] = _as(parameter.annotation, given[name])
        elif parameter.default is parameter.empty:
            kind = parameter.annotation
            if _is_result(kind) or not getattr(kind, "__module__", "").startswith("atlas.stages."):
                raise TypeError(f"{function.__name__} takes '{name}', which its rule lacks.")
            arguments[name] = call(kind, given)
    return function(**arguments)


def _is_result(kind: Any) -> bool:
    return isclass(kind) and issubclass(kind, Result)


def _as(kind: Any, value: Any) -> Any:
    if get_origin(kind) in (list, Sequence):
        return [_as(get_args(kind)[0], item) for item in value]
    if isinstance(kind, UnionType):
        if isinstance(value, list) and NoneType in get_args(kind):
            (value,) = value or [None]
        return _as(get_args(kind)[0], value)
    if _is_result(kind) and isinstance(value, str | Path):
        return read_result(kind, value)
    return kind(**value) if isclass(kind) and isinstance(value, dict) else value


def read_result(kind: type[Result], path: StrPath) -> Result:
    """An analysis names its stage, and a record its task. Those know their exact types."""
    content = read_json(path)
    if kind is Record:
        return parse_record(content, path)
    if issubclass(kind, Analysis) and "analysis" in content:
        if (stage := content["analysis"]) not in STAGES:
            raise InputError(f"{path} is damaged (no stage is {stage!r}). Delete it and run again.")
        kind = Skipped if content.get("skipped") else result_type(stage)
    return kind.parse(content, path)

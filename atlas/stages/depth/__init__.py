"""The stages of the depth study. Each returns the content of its metric file.

Lists of rows in that content become the tables of the same names.
"""

from collections.abc import Callable, Mapping
from typing import Any

from atlas.files import Json, StrPath, read_json, write_json


class NotApplicable(Exception):
    """The analysis does not apply. That is recorded, and is no failure."""


def run_analysis(
    stage: Callable[..., Json], out: StrPath, names: Mapping[str, str], **arguments: Any
) -> None:
    """names: the encoder, the dataset or the layer that the file is about."""
    try:
        content = {"skipped": None, **stage(**arguments)}
    except NotApplicable as reason:
        content = {"skipped": str(reason)}
    write_json(out, {"analysis": stage.__name__, **names, **content})


def read_scored(probes: StrPath) -> Json:
    """Return a probes.json, if it has test scores."""
    probed = read_json(probes)
    if not probed["rounds"]:
        raise NotApplicable("The dataset has no class labels.")
    if not probed["test"]:
        raise NotApplicable("No test clip has a label.")
    return probed


def layer_for(asked: str, roles: Mapping[str, int]) -> int:
    """Return the layer that a {layer} wildcard names, if the encoder has it."""
    layer = int(asked) if asked.isdecimal() else roles[asked]
    if layer > roles["final"]:
        raise NotApplicable(f"This encoder has no layer {layer}. Its last is {roles['final']}.")
    return layer


def made_from(source: Json, **settings: Any) -> Json:
    """Return the provenance of a result that rests on another file's content."""
    return {"checkpoint": source["checkpoint"], "settings": source["settings"] | settings}


def strict(values: Any) -> Any:
    """Return an array as nested lists, with null for NaN."""
    return [strict(row) if row.ndim else None if row != row else float(row) for row in values]

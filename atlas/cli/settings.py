"""Merging a command's options into DIR/config.yaml, so that DIR grows into one atlas."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from atlas.config import Config, StrictLoader, parse_config, read_config
from atlas.corpora.cells import as_heading
from atlas.corpora.roles import check_roles, roles_of
from atlas.encoders.adapters import locate_adapter
from atlas.encoders.checkpoints import find_family
from atlas.encoders.family import Family, Option
from atlas.encoders.options import Options
from atlas.encoders.presets import PRESETS, locate
from atlas.errors import InputError, did_you_mean
from atlas.files import Json, absolute, publish

OPTIONS = "The options"
LISTS = {"encoders": "checkpoint", "datasets": "path"}  # with the key that says what an entry is
HEADER = "# audio-atlas rewrites this file. Values stay; comments move to config.commented.yaml.\n"


@dataclass(frozen=True)
class Request:
    """What one command asks for. An option that was not given is None."""

    audio: str
    encoders: Sequence[str]
    output: str
    name: str | None = None
    label: str | None = None
    task: str | None = None
    max_seconds: float | None = None
    max_clips: int | None = None
    precision: str | None = None
    whisper_window: str | None = None
    assignments: Sequence[str] = ()
    adapter: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    trust_remote_code: bool = False
    revision: str | None = None
    tune: bool | None = None
    # When a table of `suggest` takes a dataset's place: its new path and columns, and the settings
    # that the table cannot say.
    place: Json = field(default_factory=dict)
    inherited: Json = field(default_factory=dict)
    picked_in: list[str] | None = None


@dataclass(frozen=True)
class Merged:
    config: Json  # all that DIR/config.yaml will hold
    encoders: list[str]  # the names asked for
    dataset: str
    notes: list[str]
    added: list[tuple[str, str, str]]  # the list, name and place of each entry that is new
    changed: bool  # whether a setting in the file has


def merge(request: Request, file: Path) -> Merged:
    before = _normal(read_config(file), file) if file.exists() else {}
    config = {"output": None, **deepcopy(before)} | {"output": absolute(request.output)}
    notes = []

    given = {"name": request.name, "path": absolute(request.audio)}
    old = _entry(config, "datasets", request.name or "") if request.place else {}
    if old and identity(old["path"]) != identity(request.place["path"]):
        old |= request.inherited | old | request.place
    dataset = _add(config, "datasets", given, file, "--name NAME")
    if not _entry(before, "datasets", dataset):
        _entry(config, "datasets", dataset).update(request.inherited)
    asked = [
        _add(config, "encoders", _encoder(text), file, f"-e NAME={text.rpartition('=')[2]}")
        for text in request.encoders
    ]
    encoders = list(dict.fromkeys(asked))

    # Unlike the other settings, this is not kept: a command that names no sample means the whole.
    _entry(config, "datasets", dataset).pop("max_clips", None)
    changes: list[tuple[str, Any]] = [("precision", request.precision), ("tune", request.tune)]
    for key in ("label", "task", "max_seconds", "max_clips", "picked_in"):
        changes.append((f"datasets.{dataset}.{key}", getattr(request, key)))
    if request.columns or request.label:
        _set_columns(_entry(config, "datasets", dataset), request)
    if request.revision is not None:
        if len(encoders) > 1:
            raise InputError(
                "--revision: there are several encoders. Say which it is for, with "
                "--set encoders.NAME.revision=COMMIT."
            )
        changes.append((f"encoders.{encoders[0]}.revision", request.revision))
    if request.trust_remote_code:
        changes += [(f"encoders.{name}.trust_remote_code", True) for name in encoders]
    if request.adapter is not None:
        for name in _adapted(config, encoders):
            changes.append((f"encoders.{name}.adapter", request.adapter))
            _assign(config, *changes[-1])  # at once, since no family's option applies then
    for option, value in Options.of(vars(request)).chosen:
        takers = [name for name in encoders if _takes(_entry(config, "encoders", name), option)]
        changes += [(f"encoders.{name}.{option.name}", value) for name in takers]
        if not takers:
            flag = f"--{option.name.replace('_', '-')}"
            notes.append(f"{flag} changes nothing, because no encoder here is {option.applies_to}.")
    changes = [(key, value) for key, value in changes if value is not None]
    changes += map(_assignment, request.assignments)
    for key, value in changes:
        _assign(config, key, value)
    config = _normal(config, OPTIONS)

    involved = (*(f"encoders.{name}." for name in encoders), f"datasets.{dataset}.")
    changed = list(_changes(before, config))
    assigned = [key for key, _ in changes]
    assigned += [f"datasets.{dataset}.columns.{role}" for role in request.columns]
    notes += [*changed, *_kept(before, config, assigned, involved, file)]
    added = [
        (kind, entry["name"], entry[key])
        for kind, key in LISTS.items()
        for entry in config[kind]
        if not _entry(before, kind, entry["name"])
    ]
    return Merged(config, encoders, dataset, notes, added, bool(changed))


def save(config: Json, file: Path) -> None:
    text = HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    if file.exists():
        if _normal(read_config(file), file) == config:
            return
        if b"#" in file.read_bytes().removeprefix(HEADER.encode()):
            shutil.copy(file, file.with_suffix(".commented.yaml"))
    with publish(file) as draft:
        draft.write_text(text, encoding="utf-8")


def _normal(given: Json, source: str | Path) -> Json:
    """Return just what differs from the defaults, with every entry named and every path whole."""
    config = parse_config(given, source)
    config.cache = config.cache and absolute(config.cache)
    if config.corruptions.noise_folder:
        config.corruptions.noise_folder = absolute(config.corruptions.noise_folder)
    for encoder in config.encoders:
        encoder.checkpoint = _checkpoint(encoder.checkpoint)
        encoder.adapter = encoder.adapter and locate_adapter(encoder.adapter)
    for dataset in config.datasets:
        dataset.path = absolute(dataset.path)
        dataset.picked_in = dataset.picked_in and [*map(absolute, dataset.picked_in)]
    return config.model_dump(exclude_defaults=True)


def _set_columns(dataset: Json, request: Request) -> None:
    """What a command says of a role or of a heading replaces what an earlier one said."""
    check_roles(request.columns, request.label)
    given = roles_of(request.columns, request.label)
    headings = {as_heading(name) for name in given.values()} - {""}
    roles = {*given, *(["end", "duration"] if given.get("end") or given.get("duration") else [])}
    kept = {
        role: name
        for role, name in (dataset.get("columns") or {}).items()
        if role not in roles and as_heading(name) not in headings
    }
    dataset["columns"] = {**kept, **request.columns} or None
    if "label" in given or as_heading(dataset.get("label") or "") in headings:
        dataset["label"] = None


def _checkpoint(text: str) -> str:
    return text if text in PRESETS else locate(text)


def _encoder(text: str) -> Json:
    """Read CHECKPOINT or NAME=CHECKPOINT. A folder may have '=' in its own name."""
    name, equals, checkpoint = text.partition("=")
    if not equals or Path(text).exists():
        return {"checkpoint": _checkpoint(text)}
    return {"name": name, "checkpoint": _checkpoint(checkpoint)}


def _family(encoder: Json) -> Family | None:
    """Return None unless it is of a tuned family. A mistake is reported later."""
    try:
        family = find_family(locate(encoder["checkpoint"]), encoder.get("revision"))
    except InputError:
        return None
    return family if family.model_types else None


def _takes(encoder: Json, option: Option) -> bool:
    family = None if encoder.get("adapter") else _family(encoder)
    return family is not None and option in family.options


def _adapted(config: Json, encoders: list[str]) -> list[str]:
    """Return the encoders that --adapter is for: the only one, or those of no tuned family."""
    if len(encoders) == 1:
        return encoders
    entries = (_entry(config, "encoders", name) for name in encoders)
    if names := [e["name"] for e in entries if not _family(e)]:
        return names
    raise InputError(
        "--adapter: every encoder here is of a tuned family. Say which it is for, with "
        "--set encoders.NAME.adapter=ADAPTER."
    )


def _add(config: Json, kind: str, given: Json, file: Path, rename: str) -> str:
    """Add an encoder or a dataset unless it is there already, and return its name."""
    entries, key = config.setdefault(kind, []), LISTS[kind]
    if kind == "encoders" and "name" not in given and _entry(config, kind, given[key]):
        return given[key]  # the name that an earlier command gave it
    name = getattr(parse_config({kind: [given]}, OPTIONS), kind)[0].name
    for entry in entries:
        if entry["name"].casefold() != name.casefold():
            continue
        if identity(entry[key]) != identity(given[key]):
            moved = f"If it has only moved, change its {key} in {file}." if file.exists() else ""
            raise InputError(
                f"{given[key]} and {entry[key]} would share the name '{name}'. Give one another "
                f"name with {rename}. {moved}".strip()
            )
        return entry["name"]
    entries.append({"name": name, key: given[key]})
    return name


def identity(place: str) -> str | Path:
    return Path(place).resolve() if Path(place).is_absolute() else locate(place)


def _entry(config: Json, kind: str, name: str) -> Json:
    return next((entry for entry in config.get(kind, []) if entry["name"] == name), {})


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    key = key.strip()
    if not equals or not key:
        raise InputError(f"--set {text}: write KEY=VALUE, as in --set probe.folds=3.")
    if key == "output":
        raise InputError("--set output: name the results folder with -o.")
    if key in LISTS or (key.split(".")[0] in LISTS and key.endswith(".name")):
        raise InputError(
            f"--set {key}: name them with AUDIO, --name and -e. To change one, write a key such "
            "as datasets.NAME.metric."
        )
    last = key.rpartition(".")[2]  # the loader checks a value's spelling by its key
    try:
        return key, yaml.load(f"{json.dumps(last)}: {value}", StrictLoader)[last]
    except (yaml.YAMLError, ValueError) as error:
        cause = getattr(error, "problem", None) or error
        raise InputError(f"--set {text}: not valid YAML: {cause}.") from None


def _assign(config: Json, key: str, value: Any) -> None:
    """key: as in probe.folds, or datasets.NAME.metric for an entry of a list."""
    first, _, rest = key.partition(".")
    if first in LISTS:
        name, _, last = rest.rpartition(".")  # a name may hold dots
        if not (entry := _entry(config, first, name)):
            names = [entry["name"] for entry in config[first]]
            raise InputError(f"--set {key}: write {first}.NAME.KEY. {did_you_mean(name, names)}")
        entry[last] = value
    elif not rest:
        config[first] = value
    else:
        section = config.get(first)
        config[first] = {**(section if isinstance(section, dict) else {}), rest: value}


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if key in LISTS:
            for entry in value:
                yield from _flat(entry, f"{key}.{entry['name']}.")
        elif isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif key not in ("output", "name"):
            yield prefix + key, value


def _changes(before: Json, after: Json) -> Iterator[str]:
    old, new = (dict(_flat(Config(**config).model_dump())) for config in (before, after))
    # A dataset's columns have keys only while they are set.
    roles = [key for key in new if f"{key.rpartition('.columns.')[0]}.path" in old]
    for key in dict.fromkeys([*old, *roles]) if before else ():
        values = old.get(key), new.get(key)
        if values[0] != values[1]:
            was, now = ("unset" if value is None else value for value in values)
            yield f"{key} changed from {was} to {now}, so what depends on it is run again."


def _kept(
    before: Json, after: Json, assigned: Sequence[str], involved: tuple[str, ...], file: Path
) -> Iterator[str]:
    """Say which settings this command did not give, but still hold."""
    old = dict(_flat(before))
    kept = [
        f"{key}={value}"
        for key, value in _flat(after)
        if key not in assigned
        and old.get(key) == value
        and (key.endswith(".columns.path") or not key.endswith((".path", ".checkpoint")))
        and (key.split(".")[0] not in LISTS or key.startswith(involved))
    ]
    if kept:
        yield f"Kept from {file}: {', '.join(kept)}."

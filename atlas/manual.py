"""The manual's lists, from the code that they describe. `python -m atlas.manual` writes them.

A list replaces all that follows MARK in its page. Nothing else of the package imports this.
"""

import json
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from textwrap import fill
from typing import Any, get_args

import typer
import yaml

from atlas import checks
from atlas.cli.options import app
from atlas.config import Config
from atlas.files import Json
from atlas.report.glossary import BASICS, TERMS
from atlas.schema import record_schema

MARK = "<!-- python -m atlas.manual writes the rest of this page. -->"
WIDTH = 100


def bullets(entries: Iterable[tuple[str, str]], depth: int = 0) -> Iterator[str]:
    """entries: each name with its description. Names that share a description share a bullet."""
    names: dict[str, list[str]] = {}
    for name, text in entries:
        names.setdefault(text, []).append(name)
    for text, alike in names.items():
        yield f"{'  ' * depth}- {', '.join(alike)}: {text}"


def described(name: str, text: str | None) -> str:
    if not text:
        raise ValueError(f"{name} has no description.")
    return " ".join(text.split())


def commands() -> Iterator[str]:
    """An option that an earlier command has too, with the same help, is only named."""
    program: Any = typer.main.get_command(app)
    seen = set()
    for name, command in program.commands.items():
        usage, own, shared = [], [], []
        for one in command.params:
            text = described(f"{name} {one.name}", one.help)
            if one.param_type_name == "argument":
                flag = one.metavar
                usage.append(flag)
            else:
                flag, _ = one.get_help_record(typer.Context(command))
                usage += [f"{one.opts[-1]} {one.metavar}"] * one.required
            if (flag, text) not in seen:
                own.append((f"`{flag}`", text))
            elif not one.required:
                shared.append(f"`{one.opts[0]}`")
            seen.add((flag, text))
        yield f"## {name}\n\n`audio-atlas {name} {' '.join(usage)}`\n"
        yield described(name, command.help) + "\n"
        if own:
            yield "\n".join(bullets(own)) + "\n"
        if shared:
            yield f"It takes {', '.join(shared)} as above.\n"


def _parts(schema: Json, root: Json) -> Iterator[Json]:
    """Yield a JSON Schema, and those of its alternatives, items and values."""
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    yield schema
    inner = [] if "properties" in schema else [schema.get("additionalProperties")]
    for one in [*schema.get("anyOf", ()), schema.get("items"), *inner]:
        if isinstance(one, dict):
            yield from _parts(one, root)


def _keys(schema: Json, root: Json) -> Json:
    return next((one["properties"] for one in _parts(schema, root) if "properties" in one), {})


def _meaning(name: str, schema: Json, root: Json) -> str:
    choices = [str(x) for one in _parts(schema, root) for x in one.get("enum", ())]
    text = described(name, schema.get("description"))
    return (
        f"{text} The choices are {', '.join(choices[:-1])} and {choices[-1]}." if choices else text
    )


def _yaml(value: object) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=1000).strip()[1:-1]


def config_keys() -> Iterator[str]:
    root = Config.model_json_schema()
    plain, inner = [], []

    def entry(name: str, schema: Json) -> tuple[str, str]:
        default = schema.get("default")
        shown = "" if default in (None, "", []) else f" ({_yaml(default)})"
        return f"`{name}`{shown}", _meaning(name, schema, root)

    for name, schema in root["properties"].items():
        if keys := _keys(schema, root):
            plain.append((f"`{name}`", _meaning(name, schema, root)))
            prefix = f"{name}.NAME" if "items" in schema else name
            inner += [entry(f"{prefix}.{key}", one) for key, one in keys.items()]
        else:
            plain.append(entry(name, schema))
    yield from ("## Keys\n", *bullets(plain), "\n## Keys inside sections\n", *bullets(inner))


def commented_config() -> Iterator[str]:
    root = Config.model_json_schema()

    def comment(name: str, schema: Json, indent: str) -> str:
        text = _meaning(name, schema, root)
        return fill(text, WIDTH, initial_indent=indent, subsequent_indent=indent)

    yield "# Every setting, at its default. Copy this file, or write just the keys that you change."
    yield "# Paths are relative to the working directory. python -m atlas.manual writes this file."
    for name, value in Config().model_dump().items():
        schema = root["properties"][name]
        yield "\n" + comment(name, schema, "# ")
        if isinstance(value, dict):
            yield f"{name}:"
            for key, one in _keys(schema, root).items():
                yield f"{comment(key, one, '  # ')}\n  {key}: {_yaml(value[key])}"
            continue
        for key, one in _keys(schema, root).items():
            yield f"#   {key}:\n{comment(key, one, '#     ')}"
        yield f"{name}: {_yaml(value)}"


def record_keys() -> Iterator[str]:
    """A task's section has only the keys that no earlier one has."""
    root, seen = record_schema(), set[tuple[str, ...]]()

    def listed(keys: Json, path: tuple[str, ...]) -> Iterator[str]:
        new = {name: one for name, one in keys.items() if (*path, name) not in seen}
        seen.update((*path, name) for name in new)
        leaves = [name for name in new if not _keys(new[name], root)]
        yield from bullets(((f"`{n}`", _meaning(n, new[n], root)) for n in leaves), len(path))
        for name, one in keys.items():
            if inner := [*listed(_keys(one, root), (*path, name))]:
                yield from bullets([(f"`{name}`", _meaning(name, one, root))], len(path))
                yield from inner

    for number, task in enumerate(root["oneOf"]):
        added = f"Keys that `{task['properties']['task']['const']}` adds"
        if lines := [*listed(_keys(task, root), ())]:
            yield f"## {added if number else 'Keys of every record'}\n\n" + "\n".join(lines) + "\n"


def check_rows() -> Iterator[str]:
    for module in iter_modules(checks.__path__):
        import_module(f"{checks.__name__}.{module.name}")
    for gravity in get_args(checks.Gravity):
        yield f"## {gravity.capitalize()}\n"
        for name, (kind, docstring) in sorted(checks.CHECKS.items()):
            if kind == gravity:
                line = docstring.partition("\n")[0]
                is_about_arguments = line[:1].islower()
                yield f"- `{name}`: {described(name, '' if is_about_arguments else line)}"
        yield ""


def terms() -> Iterator[str]:
    ordered = sorted([*BASICS, *TERMS], key=lambda term: term.name.casefold())
    return bullets((f"**{term.name}**", term.meaning) for term in ordered)


LISTS = {
    "docs/commands.md": commands,
    "docs/config.md": config_keys,
    "docs/record.md": record_keys,
    "docs/checks.md": check_rows,
    "docs/glossary.md": terms,
}


def generated(project: Path) -> dict[Path, str]:
    """Return what each generated file of a checkout should hold."""
    texts = {
        project / "config/config.yaml": "\n".join(commented_config()),
        project / "docs/record.schema.json": json.dumps(record_schema(), indent=1),
    }
    for page, lines in LISTS.items():
        written, _ = (project / page).read_text("utf-8").split(MARK)
        texts[project / page] = f"{written}{MARK}\n\n" + "\n".join(lines())
    return {file: text.rstrip() + "\n" for file, text in texts.items()}


if __name__ == "__main__":
    for file, text in generated(Path(__file__).parents[1]).items():
        file.write_text(text, "utf-8")

"""Which column of a table has which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from atlas.corpora.cells import as_heading
from atlas.corpora.columns import column_option
from atlas.corpora.listing import Roles
from atlas.errors import InputError, did_you_mean

TIME_ROLES = ("start", "end", "duration")
AUDIO_ROLES = ("path", *TIME_ROLES)
ROLES = (*AUDIO_ROLES, "label", "transcript", "group", "fold", "split")
# A NeMo manifest's own headings, and what it writes where it has no text or no label.
NEMO = {"path": "audio_filepath", "start": "offset", "transcript": "text", "group": "speaker"}
NEMO_BLANKS = {"transcript": ("-", "_"), "label": ("infer",)}


@dataclass(frozen=True)
class Columns:
    read: dict[str, str]  # the heading of each role that the table has
    unread: list[str]  # but for those that the user has put another in place of
    is_nemo: bool


def parse_columns(options: Sequence[str]) -> dict[str, str]:
    """Read the ROLE=NAME of each --column."""
    columns: dict[str, str] = {}
    for text in options:
        role, equals, name = map(str.strip, text.partition("="))
        if not equals:
            raise InputError(f"--column {text}: write ROLE=NAME, as in --column path=file.")
        if (earlier := columns.setdefault(role.lower(), name)) != name:
            raise InputError(f"--column {text}: the role {role} already has '{earlier}'. Name one.")
    check_roles(columns)
    return columns


def check_roles(columns: Mapping[str, str], label: str | None = None) -> None:
    """columns: as the user gave them. An empty heading means that no column has the role."""
    taken: dict[str, str] = {}
    for role, name in columns.items():
        if role not in ROLES:
            raise InputError(f"'{role}' is not a role of a column. {_hint(role, name)}")
        if role == "label" and label and as_heading(name) != as_heading(label):
            raise InputError(f"The labels cannot be both in '{label}' and in '{name}'. Name one.")
    for role, name in roles_of(columns, label).items():
        if as_heading(name) and (other := taken.setdefault(as_heading(name), role)) != role:
            raise InputError(f"The column '{name}' cannot be both {other} and {role}. Choose one.")
    if not as_heading(columns.get("path", "path")):
        raise InputError("The role path needs a column, as in --column path=file.")
    if columns.get("end") and columns.get("duration"):
        raise InputError("A span has an end or a duration. Name a column for only one of them.")


def roles_of(columns: Mapping[str, str] | None, label: str | None) -> Roles:
    return {**(columns or {}), **({"label": label} if label else {})}


def refuse_roles(what: str, roles: Roles, takes: Sequence[str] = ("label", "target")) -> None:
    """takes: the only roles that this source can read from a column that the user names."""
    for role, name in roles.items():
        if role not in takes or not name:
            raise InputError(
                f"{what}, so {column_option(role, name)} cannot apply. Leave it out, or list the "
                "clips in a plain table."
            )


def path_headings(roles: Roles) -> list[str]:
    return [as_heading(roles["path"])] if "path" in roles else ["path", NEMO["path"]]


def assign(source: object, header: Sequence[str], roles: Roles) -> Columns:
    """A role that the user gave no heading has the column of its own name, if that is free."""
    given = {role: as_heading(name) for role, name in roles.items()}
    path = next(name for name in path_headings(roles) if name in header)
    is_nemo = path == NEMO["path"]
    # A column that is the label, say, cannot also keep its classes on one side of the split.
    free = set(header) - {name for role, name in given.items() if role != "target"}
    read, replaced = {"path": path}, set()
    for role in ROLES[1:]:
        own = [name for name in (role, NEMO.get(role, role) if is_nemo else role) if name in free]
        if role in given:
            replaced.update(own)
        elif own:
            read[role] = own[0]
    read |= {role: name for role, name in given.items() if name}
    if given.get("duration") and "start" not in read:
        raise InputError(
            f"{source} has no 'start' column for '{read['duration']}' to count from. Name it with "
            "--column start=NAME, or leave the duration out to read whole files."
        )
    if given.get("duration"):
        replaced.add(read.pop("end", ""))
    elif "end" in read or "start" not in read:  # it then says nothing more, or is the file's
        replaced.add(read.pop("duration", ""))
    silent = {"", "path", *replaced, *read.values()}
    return Columns(read, [name for name in header if name not in silent], is_nemo)


def _hint(role: str, name: str) -> str:
    if as_heading(name) in ROLES:
        return f"The role comes first, as in {column_option(as_heading(name), role)}."
    return did_you_mean(role, ROLES)

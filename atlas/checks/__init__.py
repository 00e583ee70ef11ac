"""Every reason to doubt a result. Each is a named check, with a row in docs/checks.md.

A check yields a warning that says what was seen, in how many clips, and what to do.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Literal, ParamSpec, Self, get_args

# grave: a figure may be wrong, or may be of something else than the user thinks.
# caution: a figure is less sure than it looks. note: something was left out or read another way.
Gravity = Literal["grave", "caution", "note"]
Arguments = ParamSpec("Arguments")
CHECKS: dict[str, tuple[Gravity, str]] = {}  # with their docstrings, once they are imported


class Caveat(str):
    """A warning's text, which knows the check that raised it."""

    check: str
    gravity: Gravity

    def __new__(cls, text: str, check: str = "", gravity: Gravity = "caution") -> Self:
        caveat = super().__new__(cls, text)
        caveat.check, caveat.gravity = check, gravity
        return caveat


def check(
    gravity: Gravity,
) -> Callable[[Callable[Arguments, Iterable[str]]], Callable[Arguments, list[Caveat]]]:
    """Make a check of a function that yields warnings. It is named as the function is.

    The first line of the function's docstring says what it warns of, and is its row in the manual.
    """

    def named(find: Callable[Arguments, Iterable[str]]) -> Callable[Arguments, list[Caveat]]:
        CHECKS[find.__name__] = gravity, find.__doc__ or ""

        @wraps(find)
        def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> list[Caveat]:
            return [Caveat(text, find.__name__, gravity) for text in find(*arguments, **keywords)]

        return run

    return named


def gravest_first(warnings: Iterable[str]) -> list[Caveat]:
    """Plain text, as version 1 stored it, counts as a caution."""
    caveats = (text if isinstance(text, Caveat) else Caveat(text) for text in warnings)
    return sorted(caveats, key=lambda caveat: get_args(Gravity).index(caveat.gravity))


def counted(count: int, noun: str) -> str:
    """Write '1 clip' or '2,000 clips'."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"

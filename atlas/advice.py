"""An error's advice, in the words of whatever the user is running.

Messages name the options of `select`, `audit` and `export`. Other commands, a config file and the
Python API say the same in other ways.
"""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from atlas.errors import InputError, RunError

COLUMN = r"--column (\w+)=(?:'([^']*)'|([^\s,]*[^\s,.]))?"
AS_KEYS = {r"--max-seconds\b": "--max_seconds", r"--whisper-window\b": "--whisper_window"}
AS_KEYS[r"--max-clips to"] = "the dataset's max_clips to"
CONFIG = AS_KEYS | {
    r"--\w+,? or (the (config key|key|dataset's))": r"\1",
    r"--set ([\w.]+)=([\w.\[\]-]*[\w\]])": r"'\1: \2' in the config",
    r"--(task|precision|whisper_window) (\w+)": r"'\1: \2'",
    COLUMN: r"'columns: {\1: \2\3}'",
    r"--trust-remote-code": "'trust_remote_code: true'",
    r"--(label|name|adapter|revision|max_seconds)\b": r"the config key '\1'",
}
PYTHON = AS_KEYS | {
    r"--profile cpu": "device='cpu'",
    r"--set (max_skipped)=(\d+)": r"settings={'\1': \2}",
    r"--adapter or the config key 'adapter'": "--adapter",
    r"--adapter (.+) \(adapter= in Python\)": r"adapter='\1'",
    r"--(task|precision|whisper_window) (\w+)": r"\1='\2'",
    COLUMN: r"columns={'\1': '\2\3'}",
    r"--trust-remote-code": "trust_remote_code=True",
    r"--(label|dataset|adapter|revision|max_seconds|window|background)\b": r"the argument '\1'",
    r"--onnx\b": "onnx=True",
    r"with -e\b": "with the argument 'encoder'",
    r"with -o\b": "with the argument 'output'",
}
DEVICE = {r"--profile cpu": "--device cpu"}
WORDS = {"run": CONFIG, "embed": DEVICE, "check-adapter": DEVICE, "python": PYTHON}
WORDS["detect"] = DEVICE
WORDS["snakemake"] = CONFIG | {r"--profile (cpu|workstation)": r"--profile profiles/\1"}
_CALLER: ContextVar[str] = ContextVar("caller")


def reworded(text: str, caller: str) -> str:
    """caller: a command's name, 'snakemake' or 'python'."""
    for option, words in WORDS.get(caller, {}).items():
        text = re.sub(rf"(?<!\S){option}", words, text)  # after a space, so not in a file's name
    return text


def warn(text: str) -> None:
    """A program gets a warning of Python's, and a command's user a plain line."""
    text = reworded(text, caller := _CALLER.get("python"))
    if caller == "python":
        warnings.warn(text, stacklevel=2)
    else:
        print(f"Warning: {text}", file=sys.stderr)


@contextmanager
def advising(caller: str) -> Iterator[None]:
    """Reword the errors of a block or a function. Where these nest, the outermost caller holds."""
    token = _CALLER.set(outermost := _CALLER.get(caller))
    try:
        yield
    except (InputError, RunError) as error:
        error.args = (reworded(str(error), outermost),)
        raise
    finally:
        _CALLER.reset(token)

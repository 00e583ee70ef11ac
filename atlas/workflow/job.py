"""What every job's script does around its stage: keep a log, and explain a failure."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from atlas.errors import explain
from atlas.workflow.events import Events


def title(snakemake: Any) -> str:
    """Name a job's cell, as in 'whisper-tiny on esc10' or 'whisper-tiny on esc10, layer 3'."""
    names = dict(snakemake.wildcards.items())
    layer = f", layer {names.pop('layer')}" if "layer" in names else ""
    return " on ".join(names.values()) + layer


def machine(snakemake: Any) -> dict[str, Any]:
    """Return where a job runs and keeps its work, which changes no result."""
    device = "cuda" if snakemake.resources.gpu else "cpu"
    return {"cache": snakemake.config["cache"], "device": device}


@contextmanager
def job(snakemake: Any) -> Iterator[Events]:
    """Send all output to the rule's log. Only progress and a failure's cause reach the user."""
    log = Path(snakemake.log[0]).absolute()
    name = f"{snakemake.rule} ({title(snakemake)})"
    events = Events(os.fdopen(os.dup(2), "w"))
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    # A scheduler's time limit then unwinds as Ctrl-C does, and finished clips reach the cache.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Python's last search for garbage, among the libraries' objects, takes a sixth of a short job.
    atexit.register(gc.freeze)
    events.send("start", job=name, log=str(log))
    try:
        yield events
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        traceback.print_exc()
        text, status = explain(error)
        if status != 2:
            text = f"{name} failed: {text} Its log is {log}"
        elif len(snakemake.wildcards) > 1:  # the cell may not be one that the command named
            text = f"{title(snakemake)}: {text}"
        events.failure(text, status)
        sys.exit(status)
    events.send("end", job=name)

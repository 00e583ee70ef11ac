"""What every job's script does around its stage: keep a log, and explain a failure."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from atlas.errors import explain, tells_of_full_disk
from atlas.workflow.cards import free_card
from atlas.workflow.events import Events
from atlas.workflow.guard import admitted


def title(snakemake: Any) -> str:
    """Name a job's cell, as in 'whisper-tiny on esc10' or 'whisper-tiny on esc10, layer 3'."""
    names = dict(snakemake.wildcards.items())
    layer = f", layer {names.pop('layer')}" if "layer" in names else ""
    shard = f", shard {names.pop('shard')} of {names.pop('shards')}" if "shard" in names else ""
    return " on ".join(names.values()) + layer + shard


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
        cards = snakemake.resources.get("gpu") and snakemake.config.get("cards")
        with admitted(), free_card(cards) if cards else nullcontext():
            yield events
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        with suppress(OSError):  # the disk may be full
            traceback.print_exc()
        text, status = explain(error)
        if status != 2 and not tells_of_full_disk(str(error)):
            text = f"{name} failed: {text} Its log is {log}"
        elif status == 2 and len(snakemake.wildcards) > 1:  # the command may not name the cell
            text = f"{title(snakemake)}: {text}"
        events.failure(text, status, name)
        sys.exit(status)
    events.send("end", job=name)

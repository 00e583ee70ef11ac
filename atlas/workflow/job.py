"""From a job of Snakemake's to its stage: the arguments, the log, and a failure's cause."""

import atexit
import faulthandler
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
from atlas.workflow.events import Answered, Ended, Events, Started, send
from atlas.workflow.gpus import WHOLE, free_gpu
from atlas.workflow.guard import admitted
from atlas.workflow.written import Written

ANSWER = "answer"  # the rule whose result the command shows at once


def run_job(snakemake: Any) -> None:
    with _reported(snakemake) as events:
        from atlas.stages.shared.calling import Job, run_stage  # a failure here is reported too

        given = {"job": Job(title(snakemake), events, **machine(snakemake))}
        for part in ("log", "output", "input", "wildcards", "params"):
            given |= getattr(snakemake, part).items()
        with _noted(snakemake):
            if result := run_stage(snakemake.rule, given):
                result.write(snakemake.output[0])
        if snakemake.rule == ANSWER:
            send(Answered(os.path.abspath(snakemake.output[0])))


def title(snakemake: Any) -> str:
    """Name a job's cell, as in 'whisper-tiny on esc10' or 'whisper-tiny on esc10, layer 3'."""
    names = dict(snakemake.wildcards.items())
    layer = f", layer {names.pop('layer')}" if "layer" in names else ""
    shard = f", shard {names.pop('shard')} of {names.pop('shards')}" if "shard" in names else ""
    return " on ".join(names.values()) + layer + shard


def machine(snakemake: Any) -> dict[str, Any]:
    """Return where a job runs and keeps its work, which changes no result."""
    return {
        "cache": snakemake.config["cache"],
        "device": "cuda" if has_gpu(snakemake.resources) else "cpu",
        "threads": snakemake.threads,
        "batch_seconds": snakemake.config["extraction"]["batch_seconds"],
        "tune": snakemake.config.get("tune", False),
    }


def has_gpu(resources: Any) -> bool:
    """A site may have another name for a GPU or a part of one, as in `gpu_gres: shard:1`."""
    gres = str(resources.get("gres"))
    named = gres.split(":")[0] == "gpu" or gres == resources.get("gpu_gres")
    return named or bool(resources.get("gpu"))


@contextmanager
def _noted(snakemake: Any) -> Iterator[None]:
    """Note the outputs as they are written. The param `skipped` names a file of the first."""
    written, outputs = Written(Path.cwd()), list(map(str, snakemake.output))
    for output in outputs:
        written.forget(output)
    yield
    beside = [skipped] if (skipped := snakemake.params.get("skipped")) else []
    for output in outputs:
        written.note(output, [*written.files_in(output), *(beside if output == outputs[0] else ())])


@contextmanager
def _reported(snakemake: Any) -> Iterator[Events]:
    """Send all output to the rule's log. Only progress and a failure's cause reach the user."""
    log = Path(snakemake.log[0]).absolute()
    name = f"{snakemake.rule} ({title(snakemake)})"
    events = Events(os.fdopen(os.dup(2), "w"))
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    faulthandler.enable(2)  # a library that crashes then leaves its place in the log
    # A scheduler's time limit then unwinds as Ctrl-C does, and finished clips reach the cache.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Python's last search for garbage, among the libraries' objects, takes a sixth of a short job.
    atexit.register(gc.freeze)
    send(Started(name, str(log)))
    try:
        gpus = snakemake.resources.get("gpu") and snakemake.config.get("gpus")
        small = snakemake.resources.get("gpu_quarters", WHOLE) < WHOLE
        with admitted(), free_gpu(gpus, small) if gpus else nullcontext():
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
    send(Ended(name))

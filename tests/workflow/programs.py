"""Running the installed programs as a user would."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def call(program, *arguments, status=0, warm=False, **options):
    """warm: whether the program itself starts as a fork of the warm server, as its jobs do."""
    command = [BIN / program, *map(str, arguments)]
    if warm:
        options["env"] = options.get("env", os.environ) | {"WARM_COMMAND": "1"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=7200, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def atlas(*arguments, **options):
    return call("audio-atlas", *arguments, **options)


def planned_jobs(dry_run):
    """Return how many jobs of each rule Snakemake's table lists."""
    rows = re.findall(r"^(\w+) +(\d+)$", dry_run, re.MULTILINE)
    return {rule: int(count) for rule, count in rows if rule != "total"}


def written_at(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


@contextmanager
def started(program, *arguments, **options):
    """Yield a running program, whose `log` is a file of all that it prints. None outlives this."""
    with TemporaryFile("w+") as log:
        command = [BIN / program, *map(str, arguments)]
        process = psutil.Popen(command, stdout=log, stderr=log, **options)
        process.log = log
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_outright(process)


def printed(process):
    return os.pread(process.log.fileno(), 10**6, 0).decode()


def until(process, happened):
    """Wait for something that must happen while the program runs."""
    deadline = time.monotonic() + 3600
    while not (found := happened()):
        assert process.poll() is None, printed(process)
        assert time.monotonic() < deadline, printed(process)
        time.sleep(0.05)
    return found


def finish(process, status=0):
    assert process.wait(3600) == status, printed(process)
    assert "Traceback" not in printed(process)
    return printed(process)


def in_groups_of(processes):
    """The warm server's forks descend from no test's program, but join its process groups."""
    groups = {_group(process) for process in processes} - {None, os.getpgrp()}
    return [process for process in psutil.process_iter() if _group(process) in groups]


def _group(process):
    with suppress(ProcessLookupError):
        return os.getpgid(process.pid)


def kill_outright(process):
    """End a program and all that it started at one moment, as a power cut does."""
    family = [process]
    for member in family:  # a stopped process starts no more
        with suppress(psutil.NoSuchProcess):
            member.suspend()
            found = [*member.children(), *in_groups_of([member])]
            family += [other for other in dict.fromkeys(found) if other not in family]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()

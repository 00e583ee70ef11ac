"""Running the installed programs as a user would."""

import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def call(program, *arguments, status=0, **options):
    command = [BIN / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=7200, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def atlas(*arguments, **options):
    return call("audio-atlas", *arguments, **options)


def written_at(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}

"""How the audio-atlas command ends. It imports little, so that it hears Ctrl-C from the start."""

import atexit
import gc
import os
import signal
import sys
from traceback import walk_stack
from types import FrameType
from typing import Any

from atlas import _require_posix

try:
    _require_posix()
except ImportError as unsupported:
    sys.exit(f"Error: {unsupported}")

STOPPED = "Stopped. Run the same command again to finish."
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHOW_CURSOR = "\x1b[?25h"  # which a progress bar hides


class Stopped(BaseException):
    """No Exception, so that no library handles it as an error of its own."""


class Listener:
    """Turns a signal into `Stopped`, and remembers it, whatever a library makes of that."""

    def __init__(self) -> None:
        self.heard = False
        for number in SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as nohup sets it
                signal.signal(number, self._stop)
        self._hook, sys.unraisablehook = sys.unraisablehook, self._unraisable

    def close(self) -> None:
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        sys.unraisablehook = self._hook

    def _stop(self, _: int, frame: FrameType | None) -> None:
        self.heard = True
        if any(f.f_code.co_name == "_find_and_load" for f, _ in walk_stack(frame)):
            _leave()  # a compiled library that is interrupted in its import may crash
        raise Stopped

    def _unraisable(self, error: Any) -> None:
        if error.exc_type is Stopped:  # it was raised in a finaliser, and would be lost
            _leave()
        self._hook(error)


def _leave() -> None:
    """End at once. A workflow that has started notices, and stops its jobs."""
    if remove := getattr(sys.modules.get("atlas.files"), "remove_drafts", None):
        remove()
    try:
        os.write(2, f"{SHOW_CURSOR * os.isatty(2)}Error: {STOPPED}\n".encode())
    finally:
        os._exit(1)


def main() -> None:
    listener = Listener()
    atexit.register(gc.freeze)  # spares a last search for garbage among the libraries' objects
    try:
        try:
            from atlas.advice import advising
            from atlas.cli.options import app

            with advising("".join(sys.argv[1:2])):
                app()
        finally:
            listener.close()
    except BaseException as error:
        if isinstance(error, SystemExit) and not (listener.heard and error.code):
            raise
        from atlas.errors import explain
        from atlas.report.progress import Display

        text, status = (STOPPED, 1) if listener.heard else explain(error)
        for line in f"Error: {text}".splitlines():
            Display().note(line)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # in case a library's thread holds up the end
        sys.exit(status)

"""A process that imports the libraries once for a run, and forks each job. `local.py` starts it.

It imports its arguments while it has nothing else to do. A request on standard input names the
modules that a job must wait for, and carries a socket. On that, the server gives the fork's process
id, and the fork is told what to run and gives its exit status. Any failure of an import ends the
server, so that no job inherits half a library. So does the end of standard input.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from threadpoolctl import threadpool_limits

REQUEST_BYTES = 4096


def serve(requests: socket.socket, modules: list[str]) -> None:
    if interruptible := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # an import could swallow the exception
    # The one other thread is pyarrow's allocator's, which provides for a fork.
    warnings.filterwarnings("ignore", ".* use of fork", DeprecationWarning)
    gc.disable()
    while True:
        while modules and not select.select([requests], [], [], 0)[0]:
            import_module(modules.pop(0))
        request, channels, _, _ = socket.recv_fds(requests, REQUEST_BYTES, 1)
        if not request:
            return
        with socket.socket(fileno=channels[0]) as channel:
            for name in request.decode().split():
                import_module(name)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            gc.freeze()  # else a job's collections would copy the libraries' memory
            sys.stdout.flush()
            if not (pid := os.fork()):
                try:
                    if interruptible:
                        signal.signal(signal.SIGINT, signal.default_int_handler)
                    channel.sendall(b"%d\n" % _work(channel))
                finally:
                    os._exit(0)
            channel.sendall(b"%d\n" % pid)  # from here, so that no answer means no server


def _work(channel: socket.socket) -> int:
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    channel.set_inheritable(False)
    script, variables = json.loads(channel.makefile().readline())
    os.environ.update(variables)
    sys.argv = [script]
    return run_as_new(lambda: runpy.run_path(script, run_name="__main__"))


def run_as_new(main: Callable[[], object]) -> int:
    """Run a program in this fork as a new process would, and return its exit status."""
    try:
        tempfile.tempdir = None
        if threads := int(os.environ.get("OMP_NUM_THREADS", 0)):
            threadpool_limits(threads)
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(threads)
        gc.enable()
        main()
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        atexit._run_exitfuncs()
        with suppress(OSError):  # the disk may be full
            sys.stdout.flush()
            sys.stderr.flush()
    return 0


if __name__ == "__main__":
    with suppress(Exception):  # a job then starts anew, and reports the cause
        serve(socket.socket(fileno=0), sys.argv[1:])
    os._exit(0)

"""One process that has imported the large libraries, for all the runs of a test session.

Each run's own fork server starts as a fork of it, and so does each job of the released code.
Nothing of `atlas` is imported beforehand.
"""

import atexit
import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

LIBRARIES = ["snakemake.script", "pandas", "zarr", "av", "scipy.signal", "seaborn"]
LIBRARIES += ["pydantic.main", "pydantic.fields", "pydantic.type_adapter", "jinja2", "jiwer"]
LIBRARIES += ["sklearn.linear_model", "sklearn.cluster", "torch", "torch.utils.flop_counter"]
LIBRARIES += [f"transformers.models.{name}.modeling_{name}" for name in ("wav2vec2", "whisper")]
LIBRARIES += [f"transformers.models.auto.{n}_auto" for n in ("modeling", "feature_extraction")]


@contextmanager
def warm_jobs(environment):
    """Yield the variables that send jobs to a new server.

    The libraries read `environment` as they are imported, so a test that changes what they read
    needs a server of its own. One that puts anything else first on PYTHONPATH gets plain jobs.
    """
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/jobs")
        listener.listen(64)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        kept = [listener.fileno()]
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, pass_fds=kept):
            listener.close()
            path = filter(None, [str(Path(__file__).parent), environment.get("PYTHONPATH")])
            yield {"WARM_JOBS": address, "PYTHONPATH": os.pathsep.join(path)}


def serve(listener):
    """Serve until standard input closes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for name in LIBRARIES:
            import_module(name)
        gc.freeze()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that none is left a zombie
        with listener.accept()[0] as client:
            if not os.fork():
                try:
                    listener.close()
                    client.sendall(b"%d\n" % work(client))
                finally:
                    os._exit(0)


def work(client):
    """Become the job that the client asks for, and return its exit status."""
    import numpy as np
    import torch
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    asked = json.loads(client.makefile().readline())
    # If the client is killed, SIGIO ends this process as abruptly.
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    with suppress(PermissionError):  # from another session
        os.setpgid(0, asked["group"])
    os.chdir(asked["folder"])
    os.environ.clear()
    os.environ.update(asked["environment"])
    torch.set_num_threads(threads := int(os.environ["OMP_NUM_THREADS"]))
    threadpool_limits(threads)
    # As in a new process, so that a job which sets no seed does not repeat itself.
    torch.seed()
    np.random.seed()  # noqa: NPY002
    atexit._clear()
    sys.argv = asked["words"]
    try:
        run = runpy.run_path if os.path.isfile(sys.argv[0]) else runpy.run_module
        run(sys.argv[0], run_name="__main__")
        return 0
    except SystemExit as end:
        return end.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))

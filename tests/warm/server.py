"""One process that has imported the large libraries, for all the runs of a test session.

The product imports them once for each run, which would be most of a test's time. sitecustomize.py
says which programs start as forks of this one. Nothing of `atlas` is imported beforehand.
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
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

FORKS = Path(__file__).parents[2] / "atlas/workflow/forks.py"
LIBRARIES = ["snakemake.cli", "snakemake.script", "snakemake_executor_plugin_slurm", "smart_open"]
LIBRARIES += ["pandas", "zarr", "av", "scipy.signal", "seaborn", "rich.progress", "typer"]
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
            where = {"WARM_JOBS": address, "WARM_SESSION": str(os.getsid(0))}
            yield where | {"PYTHONPATH": os.pathsep.join(path)}


def serve(listener):
    """Serve until standard input closes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    SourceFileLoader("forks", str(FORKS)).exec_module(forks := ModuleType("forks"))
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for name in LIBRARIES:
            import_module(name)
        gc.freeze()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that none is left a zombie
        with listener.accept()[0] as client:
            if not os.fork():
                try:
                    listener.close()
                    client.sendall(b"%d\n" % work(client, forks.run_as_new))
                finally:
                    os._exit(0)


def work(client, run_as_new):
    """Become the program that the client asks for, and return its exit status."""
    import numpy as np
    import torch

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(client, 1, 4)[1]
    for number, stream in enumerate(streams[:3]):
        os.dup2(stream, number)
        os.close(stream)
    asked = json.loads(client.makefile().readline())
    # If the client is killed, SIGIO ends this process as abruptly.
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    os.setpgid(0, asked["group"])
    client.sendall(b"joined\n")
    os.chdir(asked["folder"])
    os.environ.clear()
    os.environ.update(asked["environment"])
    if streams[3:]:
        os.environ["AUDIO_ATLAS_LIFELINE"] = str(streams[3])
    # As in a new process, so that a job which sets no seed does not repeat itself.
    torch.seed()
    np.random.seed()  # noqa: NPY002
    atexit._clear()
    how, *sys.argv = asked["words"]
    if how == "-c":
        code, sys.argv[0] = sys.argv[0], how
        return run_as_new(lambda: exec(code, {"__name__": "__main__"}))
    run = runpy.run_module if how == "-m" else runpy.run_path
    return run_as_new(lambda: run(sys.argv[0], run_name="__main__"))


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))

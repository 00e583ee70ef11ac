"""Hand a run's fork server, or a job that starts anew, to the server beside this file."""

import os
import sys

FORKS = "atlas.workflow.forks"

first = os.environ["PYTHONPATH"].startswith(os.path.dirname(__file__))
if first and (FORKS in sys.orig_argv or "/.snakemake/scripts/" in sys.orig_argv[-1]):
    import json
    import signal
    import socket

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = socket.socket(socket.AF_UNIX)
    server.connect(os.environ["WARM_JOBS"])
    socket.send_fds(server, [b"."], [0, 1, 2])
    words = sys.orig_argv[sys.orig_argv.index(FORKS) if FORKS in sys.orig_argv else -1 :]
    asked = {"words": words, "folder": os.getcwd(), "environment": dict(os.environ)}
    server.sendall(json.dumps(asked | {"group": os.getpgrp()}).encode() + b"\n")
    if FORKS not in words:  # the job gets these too, and needs time to save its work
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
    os._exit(int(server.makefile().readline() or 128 + signal.SIGKILL))

"""Hand a workflow's job to the server beside this file, and end as that job ends."""

import os
import sys

first = os.environ["PYTHONPATH"].startswith(os.path.dirname(__file__))
if first and "/.snakemake/scripts/" in sys.orig_argv[-1]:
    import json
    import signal
    import socket

    server = socket.socket(socket.AF_UNIX)
    server.connect(os.environ["WARM_JOBS"])
    socket.send_fds(server, [b"."], [0, 1, 2])
    asked = {"script": sys.orig_argv[-1], "folder": os.getcwd(), "environment": dict(os.environ)}
    server.sendall(json.dumps(asked).encode() + b"\n")
    replies = server.makefile()
    worker = int(replies.readline())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(worker, number))
    os._exit(int(replies.readline() or 128 + signal.SIGKILL))

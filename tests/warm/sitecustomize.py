"""Hand a program to the server beside this file, and stand in for it until it ends.

That is done for the Snakemake that a command starts, its fork server, a job that starts anew, and
a command that is called with `warm=True`.
"""

import os
import sys

SERVER = "atlas.workflow.forks"
MODULES = (SERVER, "atlas.workflow", "snakemake")  # the release starts the last

words = [word for word in sys.orig_argv[1:2] if word != "-P"] + sys.orig_argv[2:] or [""]
words = words if words[0] in ("-m", "-c") else ["", *words]
wanted = os.environ.pop("WARM_COMMAND", "") or words[1] in MODULES
if (
    (wanted or "/.snakemake/scripts/" in words[1])
    and os.environ["PYTHONPATH"].startswith(os.path.dirname(__file__))
    and os.environ.get("WARM_SESSION") == str(os.getsid(0))  # else it cannot join our group
):
    import json
    import signal
    import socket

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = socket.socket(socket.AF_UNIX)
    server.connect(os.environ["WARM_JOBS"])
    lifeline = map(int, os.environ.get("AUDIO_ATLAS_LIFELINE", "").split())
    socket.send_fds(server, [b"."], [0, 1, 2, *lifeline])
    asked = {"words": words, "folder": os.getcwd(), "environment": dict(os.environ)}
    server.sendall(json.dumps(asked | {"group": os.getpgrp()}).encode() + b"\n")
    (replies := server.makefile()).readline()
    if words[1] != SERVER:  # the fork gets these too, and needs time to save its work
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
    os._exit(int(replies.readline() or 128 + signal.SIGKILL))

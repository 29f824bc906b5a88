"""The child of `twinbeat up`: serves on an inherited socket until its standard input closes."""

import os
import signal
import socket
import sys
import threading

from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.server import load_app, run


def stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


threading.Thread(target=stop_with_parent, daemon=True).start()
run(load_app(Workspace.at(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))

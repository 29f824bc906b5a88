"""The child of `twinbeat up`: serves a workspace on an inherited socket."""

import socket
import sys

from twinbeat.core.processes import end_with_parent
from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.server import load_app, run

end_with_parent()
run(load_app(Workspace.at(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))

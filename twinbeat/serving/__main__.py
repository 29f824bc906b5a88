"""One worker: serves a workspace on an inherited socket, until SIGTERM."""

import signal
import socket
import sys

from twinbeat.core.processes import end_with_parent
from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.app import create_app
from twinbeat.serving.roster import Roster, slots_in
from twinbeat.serving.server import read_token
from twinbeat.serving.worker import Worker

SWITCH_SECONDS = 0.0005

end_with_parent()
# By default a busy thread makes a quick request wait 5 ms each time that it needs the GIL.
sys.setswitchinterval(SWITCH_SECONDS)
listener, shared, number = map(int, sys.argv[2:])
roster = Roster(slots_in(shared), number)
app = create_app(Workspace.at(sys.argv[1]), read_token(), roster)
worker = Worker(app, socket.socket(fileno=listener))
signal.signal(signal.SIGTERM, worker.handle_exit)  # Or uvicorn would end by raising it again.
worker.run()

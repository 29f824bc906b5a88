"""Commands that run until they are stopped: `up`, `deploy` and `serve`."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from twinbeat.cli.output import complain, print_table, say
from twinbeat.cli.running import prepare_prefect
from twinbeat.cli.shared_options import HERE, Folder
from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.workers import MOST_BY_DEFAULT, MOST_WORKERS, Workers
from twinbeat.tasks.prefect_server import LOOPBACK

if TYPE_CHECKING:
    from twinbeat.flows.plans import Plan

API_PORT = 8000

commands = Typer()

Host = Annotated[str, Option(help="Any but a loopback address needs a token in TWINBEAT_TOKEN.")]
Port = Annotated[int, Option(min=0, max=65535, help="Of the HTTP API. 0: any free port.")]
WorkerCount = Annotated[
    int | None,
    Option(
        "--workers",
        min=1,
        max=MOST_WORKERS,
        help=f"Processes of the HTTP API. By default one for each core, up to {MOST_BY_DEFAULT}.",
    ),
]
PrefectPort = Annotated[
    int,
    Option("--prefect-port", min=0, max=65535, help="Of Prefect's UI and API. 0: any free port."),
]
WorkPool = Annotated[
    str | None, Option("--work-pool", metavar="NAME", help="Leave the runs to its workers.")
]


@commands.command()
def up(
    port: Port = API_PORT,
    prefect_port: PrefectPort = 4200,
    workers: WorkerCount = None,
    folder: Folder = HERE,
) -> None:
    """Run Prefect, the schedules and the HTTP API, until stopped."""
    from twinbeat.serving.server import address_of, listen
    from twinbeat.tasks.prefect_server.persistent import former_keys, sole_operator, standing_server

    workspace, stop = prepare_prefect(folder), Stop()
    with (
        sole_operator(workspace),
        standing_server(workspace, prefect_port) as server,
        listen(LOOPBACK, port) as listener,
        Workers(workspace, listener, workers) as api,
    ):
        from twinbeat.flows import connection, deployments, serving

        with connection.own_server(workspace, server.api_url):
            plans = deployments.register(workspace)
            for key in former_keys(workspace):
                deployments.unregister(key)
            with serving.serving(workspace, plans) as runner:
                prefect = [("Prefect UI", server.address), ("Prefect API", server.api_url)]
                print_table([*prefect, ("HTTP API", address_of(listener))])
                report(workspace, plans.values())
                stop.announce_and_wait(server.check, runner.check, api.check)


@commands.command()
def serve(
    host: Host = LOOPBACK, port: Port = API_PORT, workers: WorkerCount = None, folder: Folder = HERE
) -> None:
    """Run the HTTP API and the explorer alone, until stopped."""
    from twinbeat.serving.server import address_of, listen

    workspace, stop = Workspace.at(folder), Stop()
    with listen(host, port) as listener, Workers(workspace.checked(), listener, workers) as api:
        stop.wait(api.check, until=api.ready)
        if not stop.asked:
            say(f"Serving on {address_of(listener)}. Ctrl-C stops it.")
        stop.wait(api.check)


@commands.command()
def deploy(work_pool: WorkPool = None, folder: Folder = HERE) -> None:
    """Schedule the flows at PREFECT_API_URL. They run here, or on a work pool."""
    workspace = prepare_prefect(folder)
    from twinbeat.flows import connection, deployments, serving
    from twinbeat.tasks.prefect_server.persistent import sole_operator

    print_table([("Prefect API", connection.configured_server())])
    if work_pool:
        report(workspace, deployments.register(workspace, work_pool).values())
        say(f"The workers of {work_pool} run them. Each needs Twinbeat and {workspace.root}.")
        return
    with sole_operator(workspace):
        stop, plans = Stop(), deployments.register(workspace)
        with serving.serving(workspace, plans) as runner:
            report(workspace, plans.values())
            stop.announce_and_wait(runner.check)


def report(workspace: Workspace, plans: Iterable[Plan]) -> None:
    from twinbeat.pipeline.releases.active import read_active

    rows = [
        (plan.full_name, plan.when, ", ".join(plan.parameters.get("models", []))) for plan in plans
    ]
    say()
    print_table([("deployment", "runs", "models"), *rows])
    say()
    if not read_active(workspace).models:
        say("No model is trained yet. Run `twinbeat retrain`, or start a retrain in the UI.")


class Stop:
    """Ctrl-C and SIGTERM are only noted, so neither can break off starting or stopping halfway."""

    def __init__(self) -> None:
        self.asked = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def wait(self, *checks: Callable[[], None], until: Callable[[], bool] = lambda: False) -> None:
        while not self.asked and not until():
            for check in checks:
                check()
            time.sleep(0.1)

    def announce_and_wait(self, *checks: Callable[[], None]) -> None:
        say("Running. Ctrl-C stops everything.")
        self.wait(*checks)
        complain("Stopping.")

    def _note(self, *_: object) -> None:
        self.asked = True

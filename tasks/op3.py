"""Polling OP3. The token is found inside the task, so it is never a parameter."""

import logging
import os
from functools import partial
from typing import cast

from prefect.blocks.system import Secret

from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.op3.client import TOKEN_VARIABLE
from twinbeat.sources.op3.polling import PollReport, poll
from twinbeat.sources.op3_errors import Op3Error
from twinbeat.sources.op3_settings import Op3
from twinbeat.tasks.step import step

warn = logging.getLogger("twinbeat.op3").warning


@step("Poll OP3")
def poll_op3(workspace: Workspace, op3: Op3, insist: bool) -> PollReport:
    report = poll(workspace, op3, partial(_find_token, op3.token_block), insist)
    for note in report.notes:
        warn(note)
    return report


def _find_token(block: str | None) -> str:
    if block is None:
        return os.environ.get(TOKEN_VARIABLE, "")
    try:
        return str(cast("Secret[str]", Secret.load(block)).get())
    except ValueError:
        raise Op3Error(
            "This Prefect server has no Secret block with the name in `op3.token_block`. "
            f"Create it, or remove that setting and put the token in {TOKEN_VARIABLE}."
        ) from None

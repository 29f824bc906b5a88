"""Forgetting from the UI. A run's parameters are recorded, so the ids come in a secret block."""

from typing import Annotated

from prefect.blocks.core import Block
from pydantic import Field, SecretStr

from twinbeat.flows.connection import server_client
from twinbeat.flows.flow import Folder, flow
from twinbeat.flows.forget import ForgetSummary, erase_forgotten
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.forget import tombstone_users


# A type of its own, so that the form cannot offer, and the run delete, someone's other secret.
class UsersToForget(Block):
    """The ids for a run of twinbeat-forget, which then deletes the block."""

    _block_type_name = "Users to forget"

    ids: list[SecretStr] = Field(
        min_length=1,
        description="As the source files have them. Put none in the name, which is recorded.",
    )

    def __str__(self) -> str:
        """As in the run's name."""
        return "1 user" if len(self.ids) == 1 else f"{len(self.ids)} users"


Users = Annotated[
    UsersToForget,
    Field(description="A block that holds their ids. It is deleted once they are forgotten."),
]


@flow
def forget(workspace: Folder, users: Users) -> ForgetSummary:
    """Erase users for good, fit every live model again without them, and publish."""
    place = Workspace.at(workspace)
    added = tombstone_users(place, users.ids)
    summary = erase_forgotten(place.root)
    # Deleted last, so that a run that was interrupted can be retried.
    if users._block_document_id:
        with server_client() as client:
            client.delete_block_document(users._block_document_id)
    return summary.model_copy(update={"repeated": not added.new})

"""The deployments that a workspace should have, and how they read in the UI."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from prefect import Flow
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import DeploymentEventTrigger
from pydantic import ValidationError

from twinbeat import flows
from twinbeat.core.errors import SettingsError
from twinbeat.flows import forget_request
from twinbeat.flows.recovery import recover
from twinbeat.pipeline.cadence import MONTHLY, NIGHTLY, Timing, describe
from twinbeat.pipeline.drift import EARLY_RETRAIN_EVENT
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.keys import resource_id, workspace_key, workspace_tag

USUAL_CADENCES: dict[Timing, str] = {NIGHTLY: "nightly", MONTHLY: "monthly"}
ON_REQUEST: dict[Flow[..., Any], str] = {
    flows.backfill: "It fits no model.",
    flows.evaluate: "The live models and release stay as they are.",
    flows.analyse: "The live models and release stay as they are.",
    flows.rollback: "It fits no model. Each run goes one retrain further back.",
    forget_request.forget: "Choose **Custom run**, and add a block with the ids under **users**.",
}


@dataclass(frozen=True)
class Plan:
    flow: Flow[..., Any]
    name: str
    note: str
    """What the deployment's description adds to that of its flow."""
    timing: Timing | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    trigger: DeploymentEventTrigger | None = None
    model_choices: list[str] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.flow.name}/{self.name}"

    @property
    def entrypoint(self) -> str:
        """A module path, which works wherever the package is installed."""
        return f"{self.flow.fn.__module__}.{self.flow.fn.__name__}"

    @property
    def description(self) -> str:
        return f"{self.flow.description} {self.note}"

    @property
    def when(self) -> str:
        if self.timing:
            return describe(self.timing)
        return "when needed" if self.trigger else "on request"

    @property
    def form(self) -> dict[str, Any]:
        """The schema of the parameters, which the UI shows and the server enforces."""
        schema = self.flow.parameters.model_dump_for_openapi()
        if models := schema["properties"].get("models"):
            for option in models.get("anyOf", [models]):
                if option["type"] == "array":
                    option["items"] = {"type": "string", "enum": self.model_choices}
        for definition in schema.get("definitions", {}).values():
            if "block_type_slug" in definition:
                # A block's contents, given in place of a reference to it, would be recorded.
                definition["maxProperties"] = 0
        return schema


def plans(workspace: Workspace, on_work_pool: bool) -> list[Plan]:
    """Raises SettingsError if Prefect would refuse one of them."""
    settings, key = workspace.settings, workspace_key(workspace)
    cadence = settings.cadence
    retrains = [
        Plan(
            flows.retrain,
            f"{key}-{USUAL_CADENCES.get(timing) or '-'.join(models)}",
            f"It fits {', '.join(models)}.",
            _accepted(timing, cadence.timezone),
            {"models": models},
            _on_drift(key) if rank == 0 else None,
            settings.registry.names,
        )
        for rank, (timing, models) in enumerate(cadence.retrains(settings.registry).items())
    ]
    wanted = [
        Plan(flows.refresh, key, "It fits no model.", cadence.refresh),
        *retrains,
        *(Plan(flow, key, note) for flow, note in ON_REQUEST.items()),
    ]
    if on_work_pool:
        wanted.append(Plan(recover, key, "It fits no model.", trigger=_on_taken_slot(key)))
    return wanted


def _accepted(timing: Timing, zone: str) -> Timing:
    """The settings are checked without Prefect, whose cron lines differ in the rarer forms."""
    try:
        CronSchedule(cron=timing if isinstance(timing, str) else NIGHTLY, timezone=zone)
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("timezone",):
            raise SettingsError(
                f"`cadence`: Prefect does not know the time zone {zone!r}."
            ) from None
        raise SettingsError(
            f"`cadence`: Prefect cannot schedule the cron line {timing!r}. Use numbers, names, "
            f'`*`, lists, ranges and steps, as in "{NIGHTLY}", or an interval such as "7d".'
        ) from None
    return timing


def _on_drift(key: str) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        name=f"Retrain {key} early",
        expect={EARLY_RETRAIN_EVENT},
        match={"prefect.resource.id": resource_id(key)},
    )


def _on_taken_slot(key: str) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        name=f"Recover {key} when a run finds its slot taken",
        expect={"prefect.flow-run.Cancelled", "prefect.flow-run.AwaitingConcurrencySlot"},
        match_related={
            "prefect.resource.id": f"prefect.tag.{workspace_tag(key)}",
            "prefect.resource.role": "tag",
        },
        # After an outage every late run is cancelled at once, and one recovery does for them all.
        within=timedelta(minutes=1),
    )

"""A workspace's deployments, and making a server's list of them match."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound

from twinbeat import flows
from twinbeat.cadence import MONTHLY, NIGHTLY, Timing, resource_id, workspace_key
from twinbeat.drift import EARLY_RETRAIN_EVENT
from twinbeat.errors import SettingsError
from twinbeat.flows.connection import server_client
from twinbeat.prefect_server import NO_TELEMETRY
from twinbeat.workspace import Workspace

USUAL_CADENCES: dict[Timing, str] = {NIGHTLY: "nightly", MONTHLY: "monthly"}


@dataclass(frozen=True)
class Plan:
    flow: Flow[..., Any]
    name: str
    timing: Timing | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    answers_drift: bool = False

    @property
    def full_name(self) -> str:
        return f"{self.flow.name}/{self.name}"

    @property
    def entrypoint(self) -> str:
        """A module path, which works wherever the package is installed."""
        return f"{self.flow.fn.__module__}.{self.flow.fn.__name__}"


def plans(workspace: Workspace) -> list[Plan]:
    settings, key = workspace.settings(), workspace_key(workspace)
    cadences = settings.cadence.retrains(settings.chosen_models(None))
    retrains = [
        Plan(
            flows.retrain,
            f"{key}-{USUAL_CADENCES.get(timing) or '-'.join(models)}",
            timing,
            {"models": models},
            answers_drift=rank == 0,
        )
        for rank, (timing, models) in enumerate(cadences.items())
    ]
    refresh = Plan(flows.refresh, key, settings.cadence.refresh)
    on_request = (Plan(flow, key) for flow in (flows.backfill, flows.evaluate, flows.analyse))
    return [refresh, *retrains, *on_request]


def register(workspace: Workspace, work_pool: str | None = None) -> dict[UUID, Plan]:
    """Deployments that are still wanted keep their history; the workspace's others are removed."""
    wanted, key = plans(workspace), workspace_key(workspace)
    places = {(plan.entrypoint, plan.name, work_pool) for plan in wanted}
    with server_client() as client:
        if work_pool is not None:
            _require_pool(client, work_pool)
        first_deployed = {}
        for old in _deployed(client, key):
            _remove_automations(client, old.id)
            if (old.entrypoint, old.name, old.work_pool_name) in places:
                first_deployed[old.entrypoint, old.name] = old.created
            else:
                client.delete_deployment(old.id)
        registered = {}
        for plan in wanted:
            # Intervals count from the first time, so that restarts do not put a retrain off.
            anchor = first_deployed.get((plan.entrypoint, plan.name)) or datetime.now(UTC)
            deployment = _upsert(client, workspace, plan, work_pool, anchor)
            if plan.answers_drift:
                _trigger_on_drift(client, key, deployment)
            registered[deployment] = plan
    return registered


def unregister(key: str) -> None:
    with server_client() as client:
        for old in _deployed(client, key):
            _remove_automations(client, old.id)
            client.delete_deployment(old.id)


def _upsert(
    client: SyncPrefectClient,
    workspace: Workspace,
    plan: Plan,
    work_pool: str | None,
    anchor: datetime,
) -> UUID:
    zone = workspace.settings().cadence.timezone
    # The next scheduled run does the work of a skipped one; a backfill has no next.
    strategy = ConcurrencyLimitStrategy("CANCEL_NEW" if plan.timing else "ENQUEUE")
    return client.create_deployment(
        client.create_flow_from_name(plan.flow.name),
        plan.name,
        description=plan.flow.description,
        entrypoint=plan.entrypoint,
        parameters={"workspace": str(workspace.root), **plan.parameters},
        parameter_openapi_schema=plan.flow.parameters.model_dump_for_openapi(),
        enforce_parameter_schema=True,
        schedules=[_schedule(plan.timing, zone, anchor)] if plan.timing else [],
        paused=False,
        concurrency_limit=1,
        concurrency_options=ConcurrencyOptions(collision_strategy=strategy),
        tags=[_tag(workspace_key(workspace))],
        work_pool_name=work_pool,
        job_variables={"env": NO_TELEMETRY} if work_pool else None,
    )


def _schedule(timing: Timing, zone: str, anchor: datetime) -> DeploymentScheduleCreate:
    return DeploymentScheduleCreate(
        schedule=IntervalSchedule(interval=timing, anchor_date=anchor, timezone=zone)
        if isinstance(timing, timedelta)
        else CronSchedule(cron=timing, timezone=zone)
    )


def _trigger_on_drift(client: SyncPrefectClient, key: str, deployment: UUID) -> None:
    trigger = DeploymentEventTrigger(
        name=f"Retrain {key} early",
        expect={EARLY_RETRAIN_EVENT},
        match={"prefect.resource.id": resource_id(key)},
    )
    trigger.set_deployment_id(deployment)
    client.create_automation(trigger.as_automation())


def _require_pool(client: SyncPrefectClient, name: str) -> None:
    try:
        client.read_work_pool(name)
    except ObjectNotFound:
        raise SettingsError(
            f"The server has no work pool {name!r}. "
            "`prefect worker start --type process --pool NAME` makes one and works it."
        ) from None


def _deployed(client: SyncPrefectClient, key: str) -> list[DeploymentResponse]:
    tagged = DeploymentFilter(tags=DeploymentFilterTags(all_=[_tag(key)]))
    return client.read_deployments(deployment_filter=tagged)


def _remove_automations(client: SyncPrefectClient, deployment: UUID) -> None:
    """Only those that came with the deployment, not an operator's own."""
    client.delete_resource_owned_automations(f"prefect.deployment.{deployment}")


def _tag(key: str) -> str:
    return f"twinbeat:{key}"

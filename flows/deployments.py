"""Making a server's list of a workspace's deployments match its plans.

What an operator has switched off in the UI stays off: a deployment, a schedule or an automation.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound

from twinbeat.core.errors import SettingsError
from twinbeat.flows.connection import server_client
from twinbeat.flows.forget_request import UsersToForget
from twinbeat.flows.plans import Plan, plans
from twinbeat.flows.recovery import recover
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server import NO_TELEMETRY
from twinbeat.tasks.prefect_server.keys import workspace_key, workspace_tag

STOPPED = "twinbeat-stopped"
"""The tag of a deployment that was paused because its command stopped."""


def register(workspace: Workspace, work_pool: str | None = None) -> dict[UUID, Plan]:
    """Deployments that are still wanted keep their history; the workspace's others are removed."""
    wanted = plans(workspace, on_work_pool=work_pool is not None)
    with server_client() as client:
        if work_pool is not None:
            _require_pool(client, work_pool)
        UsersToForget.register_type_and_schema()
        deployed = _deployed(client, workspace_key(workspace))
        by_name = {(old.entrypoint, old.name): old for old in deployed}
        disabled = _disabled_automations(client, deployed)
        registered = {}
        for plan in wanted:
            old = by_name.get((plan.entrypoint, plan.name))
            if old and old.work_pool_name != work_pool:
                _remove(client, old.id)  # Registering again cannot take one off its pool.
                deployed.remove(old)
            deployment = _upsert(client, workspace, plan, work_pool, old)
            _set_trigger(client, deployment, plan.trigger, disabled)
            registered[deployment] = plan
        for old in deployed:
            if old.id not in registered:
                _remove(client, old.id)
    return registered


def unregister(key: str) -> None:
    with server_client() as client:
        for old in _deployed(client, key):
            _remove(client, old.id)


def pause(deployments: Iterable[UUID]) -> None:
    """Until they are registered again. Late runs would pile up on a server that stays."""
    with server_client() as client:
        for deployment in map(client.read_deployment, deployments):
            if not deployment.paused:
                update = DeploymentUpdate(paused=True, tags=[*deployment.tags, STOPPED])
                client.update_deployment(deployment.id, update)


def _upsert(
    client: SyncPrefectClient,
    workspace: Workspace,
    plan: Plan,
    work_pool: str | None,
    old: DeploymentResponse | None,
) -> UUID:
    # The next scheduled run does the work of a skipped one; a backfill has no next.
    strategy = ConcurrencyLimitStrategy("CANCEL_NEW" if plan.timing else "ENQUEUE")
    # A recovery must not need a slot, as it could die holding that too.
    has_slot = plan.flow is not recover
    return client.create_deployment(
        client.create_flow_from_name(plan.flow.name),
        plan.name,
        version=version("twinbeat"),
        description=plan.description,
        entrypoint=plan.entrypoint,
        parameters={"workspace": str(workspace.root), **plan.parameters},
        parameter_openapi_schema=plan.form,
        enforce_parameter_schema=True,
        schedules=_schedules(plan, workspace.settings.cadence.timezone, old),
        paused=old is not None and _paused_by_operator(old),
        concurrency_limit=1 if has_slot else None,
        concurrency_options=ConcurrencyOptions(collision_strategy=strategy) if has_slot else None,
        tags=[workspace_tag(workspace_key(workspace))],
        work_pool_name=work_pool,
        job_variables={"env": NO_TELEMETRY} if work_pool else None,
    )


def _paused_by_operator(deployment: DeploymentResponse) -> bool:
    """One without a version dates from before the tag, when every stop paused without it."""
    return deployment.paused and bool(deployment.version) and STOPPED not in deployment.tags


def _schedules(
    plan: Plan, zone: str, old: DeploymentResponse | None
) -> list[DeploymentScheduleCreate]:
    if not plan.timing:
        return []
    # Intervals count from the first time, so that restarts do not put a retrain off.
    anchor = (old and old.created) or datetime.now(UTC)
    schedule = (
        IntervalSchedule(interval=plan.timing, anchor_date=anchor, timezone=zone)
        if isinstance(plan.timing, timedelta)
        else CronSchedule(cron=plan.timing, timezone=zone)
    )
    active = not (old and old.schedules) or any(each.active for each in old.schedules)
    return [DeploymentScheduleCreate(schedule=schedule, active=active)]


def _set_trigger(
    client: SyncPrefectClient,
    deployment: UUID,
    trigger: DeploymentEventTrigger | None,
    disabled: set[str],
) -> None:
    """One that is there already is left as the operator has it, even under another name."""
    present = client.read_resource_related_automations(_resource(deployment))
    if trigger and any(getattr(each.trigger, "expect", None) == trigger.expect for each in present):
        return
    _remove_automations(client, deployment)
    if trigger:
        trigger = trigger.model_copy(update={"enabled": trigger.name not in disabled})
        trigger.set_deployment_id(deployment)
        client.create_automation(trigger.as_automation())


def _disabled_automations(
    client: SyncPrefectClient, deployed: list[DeploymentResponse]
) -> set[str]:
    """By name, since a change of cadence moves the early retrain to another deployment."""
    return {
        automation.name
        for old in deployed
        for automation in client.read_resource_related_automations(_resource(old.id))
        if not automation.enabled
    }


def _require_pool(client: SyncPrefectClient, name: str) -> None:
    try:
        client.read_work_pool(name)
    except ObjectNotFound:
        raise SettingsError(
            f"The server has no work pool {name!r}. "
            "`prefect worker start --type process --pool NAME` makes one and works it."
        ) from None


def _deployed(client: SyncPrefectClient, key: str) -> list[DeploymentResponse]:
    tagged = DeploymentFilter(tags=DeploymentFilterTags(all_=[workspace_tag(key)]))
    return client.read_deployments(deployment_filter=tagged)


def _remove(client: SyncPrefectClient, deployment: UUID) -> None:
    _remove_automations(client, deployment)
    client.delete_deployment(deployment)


def _remove_automations(client: SyncPrefectClient, deployment: UUID) -> None:
    """Only those that came with the deployment, not an operator's own."""
    client.delete_resource_owned_automations(_resource(deployment))


def _resource(deployment: UUID) -> str:
    return f"prefect.deployment.{deployment}"

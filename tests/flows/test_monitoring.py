import errno
import json
import time
from datetime import UTC, datetime

import pytest
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

import twinbeat
from tests.support import MARKET, command, eventually, listed
from twinbeat.core.errors import NotFoundError
from twinbeat.flows import ingest, refresh, retrain, rollback
from twinbeat.pipeline.releases import active, draft
from twinbeat.tasks.prefect_server.keys import resource_id, workspace_key


def run_and_story(prefect, state):
    run_id = state.state_details.flow_run_id
    wanted = ArtifactFilter(flow_run_id={"any_": [run_id]}, type={"any_": ["markdown"]})
    [artifact] = prefect.read_artifacts(artifact_filter=wanted)
    return prefect.read_flow_run(run_id), artifact.data


def test_a_retrain_tells_its_story_without_user_ids(trained, prefect):
    trained.add_events("today", [("user-1", "ad-2"), ("user-2", ""), ("user-3", "brand-new")])
    run, story = run_and_story(prefect, retrain(trained.root, ["c5"], return_state=True))
    assert run.name == "retrain c5 in trained"
    assert "| events/today.csv | 3 | 2 | 0 | 0 | 1 |" in story
    assert "| item-knn | 2 | 0 | 1 |" in story
    for picture in ("c5: convergence", "c5: block means"):
        assert f"![{picture}](data:image/png;base64," in story
    assert all(f"| {gate}: " in story for gate in ("events", "snapshot", "model", "release"))
    assert "user-" not in story


def test_a_refused_gate_is_a_failed_run_with_its_reason_and_an_event(trained, prefect):
    trained.add_events("bad", [("user-1", "ad-1")] * 30, at="never")
    state = ingest(trained.root, return_state=True)
    run, story = run_and_story(prefect, state)
    assert run.state.is_failed()
    assert "The events gate refused events/bad.csv" in run.state.message
    assert "FAILED" in story

    wanted = {
        "event": {"name": ["twinbeat.gate.refused"]},
        "resource": {"id": [resource_id(workspace_key(trained))]},
    }
    [event] = eventually(
        lambda: prefect.request("POST", "/events/filter", json={"filter": wanted}).json()["events"]
    )
    assert event["payload"]["reason"] in run.state.message
    of_run = FlowRunFilter(id={"any_": [run.id]})
    [task] = eventually(
        lambda: [t for t in prefect.read_task_runs(flow_run_filter=of_run) if t.state.is_failed()]
    )
    assert (task.name, task.run_count) == ("Take in events/bad.csv", 1)


@pytest.mark.parametrize(("code", "attempts"), [(errno.ESTALE, 2), (errno.ENOSPC, 1)])
def test_only_passing_trouble_is_retried(trained, monkeypatch, code, attempts):
    calls = []

    def find_files(workspace, force):
        calls.append(workspace)
        if len(calls) == 1:
            raise OSError(code, "trouble")
        return []

    monkeypatch.setattr("twinbeat.warehouse.intake.pending_files", find_files)
    assert ingest(trained.root, return_state=True).is_completed() == (attempts == 2)
    assert len(calls) == attempts


def test_rollback_holds_until_the_next_retrain_and_keeps_consumed_items_out(trained):
    first, live = trained.status().models, twinbeat.open(trained.root)
    with pytest.raises(NotFoundError, match="no earlier models"):
        rollback(trained.root)
    bought, withdrawn = listed(live.recommend("user-1", 2))
    trained.add_events("today", [("user-1", bought)])
    trained.write("items.csv", MARKET.items.drop("expires").remove(item=withdrawn))
    assert retrain(trained.root).models != first

    assert first["c5"] in command("rollback", "-w", trained.root).stdout

    assert not {bought, withdrawn} & set(listed(live.recommend("user-1", 1000)))
    trained.add_events("tomorrow", [("user-2", bought)])
    assert refresh(trained.root).models == first
    history = json.loads(command("releases", "--json", "-w", trained.root).stdout)
    assert [entry["models"] == first for entry in history] == [True, True, False, True]
    assert retrain(trained.root).models != first
    assert not trained.status().rolled_back


def test_a_draft_is_dropped_if_other_models_became_active(trained, monkeypatch):
    retrain(trained.root, ["popular"])
    before, publish = trained.status().release, draft.publish

    def overtaken(workspace, *arguments):
        active.roll_back(workspace)
        return publish(workspace, *arguments)

    monkeypatch.setattr(draft, "publish", overtaken)
    trained.add_events("today", [("user-1", "ad-2")])
    assert not refresh(trained.root).published
    assert trained.status().release == before


def test_a_slow_retrain_does_not_replace_models_of_newer_data(trained):
    slow = active.read_active(trained).models["popular"]
    trained.add_events("today", [("user-1", "ad-2")])
    newer = retrain(trained.root, ["popular"]).models
    active.activate(trained, [slow], {})
    assert refresh(trained.root).models == newer


def test_status_check_fails_once_no_refresh_has_succeeded_for_a_while(trained):
    command("status", "--check", "-w", trained.root)
    trained.configure('[cadence]\nstale_after = "2s"')
    time.sleep(2)
    assert "is stale" in command("status", "--check", "-w", trained.root, fails=True).stderr
    started = datetime.now(UTC)
    assert not refresh(trained.root).published
    assert trained.status().refreshed_at > started

import pytest

from tests.operating import Api
from twinbeat.core.errors import SettingsError
from twinbeat.flows.deployments import pause, register
from twinbeat.pipeline.registry import PATHS


def test_deploying_again_replaces_what_changed_and_spares_a_namesake(
    shop, prefect, prefect_server, tmp_path
):
    namesake = shop.copy(tmp_path / "elsewhere" / "shop")
    theirs, first = register(namesake), register(shop)
    api = Api(prefect_server.api_url, shop)
    schedule = api.deployment("refresh")["schedules"][0]["schedule"]
    assert schedule["interval"] == 900
    assert api.deployment("retrain")["name"] == f"{api.key}-nightly"

    shop.configure('[cadence]\nretrain = "30 2 * * 1"\nmodels = { c5 = "6h" }')
    second = register(shop)
    assert register(shop).keys() == second.keys()

    retrains = {each["name"]: each for each in api.deployments() if "models" in each["parameters"]}
    assert retrains.keys() == {f"{api.key}-c5", f"{api.key}-item-knn-popular"}
    frequent = retrains[f"{api.key}-c5"]
    assert frequent["parameters"] == {"workspace": str(shop.root), "models": ["c5"]}
    assert frequent["description"].endswith("It fits c5.")
    assert len({each["global_concurrency_limit"]["id"] for each in api.deployments()}) == 8
    assert len(first.keys() & second.keys()) == 6
    assert api.automation("early")["actions"][0]["deployment_id"] == frequent["id"]
    assert {each["id"] for each in Api(api.url, namesake).deployments()} == set(map(str, theirs))


@pytest.fixture
def api(shop, prefect, prefect_server):
    register(shop)
    return Api(prefect_server.api_url, shop)


def test_a_missing_work_pool_or_a_cron_line_that_prefect_refuses_changes_nothing(shop, api):
    before = api.deployments(), api.automation("early")
    assert len(before[0]) == 7
    with pytest.raises(SettingsError, match="no work pool 'nowhere'"):
        register(shop, "nowhere")
    shop.configure('[cadence]\nretrain = "0 3 * * 5L"')
    with pytest.raises(SettingsError, match=r"cannot schedule the cron line '0 3 \* \* 5L'"):
        register(shop)
    assert (api.deployments(), api.automation("early")) == before


def test_what_an_operator_switched_off_stays_off_and_what_a_stop_paused_resumes(shop, api):
    automation, refresh = api.automation("early"), api.deployment("refresh")
    api.patch(f"automations/{automation['id']}", enabled=False)
    api.patch(f"deployments/{api.deployment('retrain')['id']}", paused=True)
    api.patch(
        f"deployments/{refresh['id']}/schedules/{refresh['schedules'][0]['id']}", active=False
    )

    pause(register(shop))
    assert all(each["paused"] for each in api.deployments())
    register(shop)
    assert [each["name"] for each in api.deployments() if each["paused"]] == [f"{api.key}-nightly"]
    assert not api.deployment("refresh")["schedules"][0]["active"]
    assert api.automation("early").items() >= {"id": automation["id"], "enabled": False}.items()

    shop.configure('[cadence]\nretrain = "6h"')
    register(shop)
    moved = api.automation("early")
    assert moved["actions"][0]["deployment_id"] == api.deployment("retrain")["id"]
    assert not moved["enabled"]


def test_the_forms_take_only_known_models_and_never_a_users_id(api):
    def submitted(flow, **parameters):
        path = f"deployments/{api.deployment(flow)['id']}/create_flow_run"
        return api.send("POST", path, parameters=parameters).status_code

    assert submitted("retrain", models=list(PATHS)) == submitted("retrain", models=None) == 201
    assert submitted("retrain", models=["c6"]) == 409
    for users in ("196", ["196"], {"ids": ["196"]}, {}):
        assert submitted("forget", users=users) == 409
    block = api.create_block("users-to-forget", api.key, ids=["a-user"])
    assert submitted("forget", users={"$ref": {"block_document_id": block}}) == 201
    assert "a-user" not in api.send("GET", f"block_documents/{block}").text

import pytest

from tests.operating import Api
from twinbeat.errors import SettingsError
from twinbeat.flows.deployments import register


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
    assert len({each["global_concurrency_limit"]["id"] for each in api.deployments()}) == 6
    assert len(first.keys() & second.keys()) == 4
    (automation,) = (each for each in api.find("automations") if api.key in each["name"])
    assert automation["actions"][0]["deployment_id"] == frequent["id"]
    assert {each["id"] for each in Api(api.url, namesake).deployments()} == set(map(str, theirs))


def test_a_missing_work_pool_changes_nothing(shop, prefect, prefect_server):
    register(shop)
    with pytest.raises(SettingsError, match="no work pool 'nowhere'"):
        register(shop, "nowhere")
    assert len(Api(prefect_server.api_url, shop).deployments()) == 5

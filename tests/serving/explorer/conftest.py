import pytest

from tests.serving.conftest import running
from tests.serving.explorer import odd_shop


@pytest.fixture(scope="session")
def odd(tmp_path_factory, prefect_server):
    from prefect.settings import temporary_settings

    from twinbeat.flows import retrain

    shop = odd_shop.create(tmp_path_factory.mktemp("odd") / "shop")
    with temporary_settings({"api.url": prefect_server.api_url}):
        retrain(shop.root)
    return shop


@pytest.fixture(scope="module")
def site(odd):
    with running(odd) as client:
        yield client

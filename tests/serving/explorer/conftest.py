import pytest
from prefect.settings import temporary_settings

from tests.serving.conftest import running
from tests.serving.explorer import odd_shop, small_shop
from twinbeat.core.errors import GateError
from twinbeat.flows import refresh


@pytest.fixture(scope="session")
def odd(tmp_path_factory, train):
    return train(odd_shop.create(tmp_path_factory.mktemp("odd") / "shop"))


@pytest.fixture(scope="session")
def refused(odd, tmp_path_factory, prefect_server):
    """A copy whose next release the release gate has refused."""
    shop = odd.copy(tmp_path_factory.mktemp("refused") / "shop")
    shop.expect("release", "eligible_items", min_value=1000)
    shop.add_events("late", [("newcomer", "../..")])
    with temporary_settings({"api.url": prefect_server.api_url}), pytest.raises(GateError):
        refresh(shop.root)
    return shop


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return small_shop.create(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="module")
def site(odd):
    with running(odd) as client:
        yield client


@pytest.fixture(scope="module")
def refused_site(refused):
    with running(refused) as client:
        yield client


@pytest.fixture(scope="module")
def small_site(small):
    with running(small) as client:
        yield client

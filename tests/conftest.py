import pytest
from hypothesis import settings

from tests.support import SHARED, Shop
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server import turn_telemetry_off
from twinbeat.tasks.prefect_server.process import Server

turn_telemetry_off()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_wait_for_writers():
    """Tests write a file and take it in at once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("twinbeat.sources.settling.QUIET_SECONDS", 0)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    with Server(Workspace(tmp_path_factory.mktemp("prefect")), 0, {}) as server:
        yield server
        from twinbeat.flows.connection import flush

        flush()


@pytest.fixture
def prefect(prefect_server, monkeypatch):
    """A client of a real server, which this test's flows and commands use too."""
    from prefect import get_client
    from prefect.settings import temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", prefect_server.api_url)
    with (
        temporary_settings({"api.url": prefect_server.api_url}),
        get_client(sync_client=True) as client,
    ):
        yield client


@pytest.fixture
def shop(tmp_path):
    return Shop.create(tmp_path / "shop")


@pytest.fixture(scope="session")
def train(prefect_server):
    """Gives a workspace its first release, for fixtures that outlast one test."""
    from prefect.settings import temporary_settings

    from twinbeat.flows import retrain

    def trained(shop):
        with temporary_settings({"api.url": prefect_server.api_url}):
            retrain(shop.root)
        return shop

    return trained


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, train):
    return train(Shop.create(tmp_path_factory.mktemp("trained") / "shop"))


@pytest.fixture
def trained(trained_once, tmp_path, prefect):
    """A copy of a workspace that has its first release."""
    return trained_once.copy(tmp_path / "trained")

"""One `twinbeat up` for most tests, started where a team has a proxy and a Prefect of its own."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.operating import RARELY, recorder, up
from tests.support import Shop


@dataclass(frozen=True)
class Team:
    folder: Path
    environment: dict[str, str]
    proxied: list[tuple[str, str]]

    def databases(self):
        return list(self.folder.rglob("*.db*"))


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """Every source of Prefect's settings names a database that our server must leave alone."""
    folder = tmp_path_factory.mktemp("team")
    url, variable = f"sqlite+aiosqlite:///{folder}", "PREFECT_SERVER_DATABASE_CONNECTION_URL"
    (folder / ".prefect").mkdir()
    for name, text in {
        ".env": f"{variable}={url}/env.db",
        "prefect.toml": f'server.database.connection_url = "{url}/toml.db"',
        "pyproject.toml": f'tool.prefect.server.database.connection_url = "{url}/project.db"',
        ".prefect/profiles.toml": f'active = "team"\nprofiles.team.{variable} = "{url}/profile.db"',
    }.items():
        (folder / name).write_text(f"{text}\n")
    with recorder() as (proxy, proxied):
        environment = {
            "HOME": str(folder),
            variable: f"{url}/upper.db",
            variable.lower(): f"{url}/lower.db",
            **dict.fromkeys(["http_proxy", "https_proxy", "ALL_PROXY"], proxy),
            "no_proxy": "intranet.example",
        }
        yield Team(folder, environment, proxied)


@pytest.fixture(scope="session")
def running(team, tmp_path_factory):
    shop = Shop.create(tmp_path_factory.mktemp("running") / "shop")
    shop.configure(f"{RARELY}\nearly_retrain.enabled = false")
    with up(shop, shop.root.parent / "log", cwd=team.folder, **team.environment) as (_, api):
        api.complete(api.trigger("retrain"))
        yield shop, api

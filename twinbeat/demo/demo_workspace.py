"""The demo's workspace: its generated files, and the new ad that arrives in it."""

import shutil
from datetime import UTC, datetime, timedelta

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.demo.marketplace import CITIES, Marketplace, generate
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.workspace import Workspace

DATA = "generated-marketplace"
NEW_AD = "ad-new"


def set_up(workspace: Workspace) -> Marketplace:
    """An earlier demo in the same folder is replaced; any other workspace is left alone."""
    data = workspace.root / DATA
    if workspace.settings_file.exists() or workspace.state.exists():
        if not all(source.path.startswith(DATA) for source in workspace.reopened().settings.events):
            raise SettingsError(
                f"{workspace.root} is in use. Give the demo its own folder with -w."
            )
        for folder in (workspace.state, data):
            shutil.rmtree(folder, ignore_errors=True)
        workspace.settings_file.unlink()
    market = generate()
    _write(workspace, market.events, "events/history.csv")
    _write(workspace, market.items, "items/ads.csv")
    initialise(workspace, data / "events", data / "items")
    return market


def post_new_ad(workspace: Workspace, market: Marketplace) -> None:
    city, latitude, longitude = CITIES[0]
    now = _now()
    ad = (
        NEW_AD,
        "Blue chair",
        "furniture",
        35.0,
        city,
        latitude,
        longitude,
        now,
        now + timedelta(40),
    )
    _write(workspace, pl.DataFrame([ad], market.items.schema, orient="row"), "items/new.csv")


def visit_new_ad(workspace: Workspace, market: Marketplace) -> int:
    """Those who last looked at blue chairs in Paris see the new one. Returns how many do."""
    alike = market.items.filter(pl.col("title").str.ends_with("blue chair"), city=CITIES[0][0])
    visits = market.events.join(alike, on="item", how="semi", maintain_order="left")
    visits = visits.unique("user", keep="last", maintain_order=True).tail(20)
    visits = visits.with_columns(item=pl.lit(NEW_AD), time=_now(), session="new-" + pl.col("user"))
    _write(workspace, visits, "events/today.csv")
    return len(visits)


def _write(workspace: Workspace, table: pl.DataFrame, name: str) -> None:
    file = workspace.root / DATA / name
    file.parent.mkdir(parents=True, exist_ok=True)
    table.write_csv(file, datetime_format="%Y-%m-%d %H:%M:%S")


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)

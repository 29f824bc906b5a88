"""From a snapshot to the findings on its clusters."""

from datetime import UTC, datetime
from typing import cast

import polars as pl

from twinbeat.analysis import agreement, portraits, weekdays
from twinbeat.analysis.clustered import OTHER, Clustered, Role
from twinbeat.analysis.cohort import cohort_of, find_item, mix_by_user
from twinbeat.analysis.findings import BIASES, Analysis, Comparison, Findings
from twinbeat.analysis.matrix import reordered
from twinbeat.analysis.sweep import clusterings, sweep
from twinbeat.analysis.traits import traits_of
from twinbeat.analysis.user_table import Attributes, read_user_table
from twinbeat.core.errors import SettingsError
from twinbeat.data.dataset import Dataset
from twinbeat.models.c5.c5 import C5, C5Settings
from twinbeat.models.fitting import fit_model, place, unmet_need
from twinbeat.pipeline.analysis_settings import AnalysisSettings, Counts
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.settings import Settings
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.snapshot import Snapshot

LEAST_HELD_OUT = 50
LEAST_CELLS = 250
"""With fewer, any agreement between groupings is mostly chance."""


def study(
    workspace: Workspace, snapshot: Snapshot, plan: AnalysisSettings, item: str | None
) -> Findings:
    """Everything but the sweep."""
    clustered, version = _clustered(workspace, snapshot)
    data, model = clustered.data, clustered.model
    position = None if item is None else find_item(clustered, item)
    features, days, notes = _catalogue(data, plan.weekday)
    attributes: dict[Role, Attributes] = {"item": features, "user": (pl.DataFrame(), {})}
    if plan.users:
        attributes["user"] = read_user_table(workspace.root, plan.users, clustered.user_ids)

    clusters = {role: portraits.sizes(clustered, role) for role in OTHER}
    stability, traits, tracks = {}, {}, []
    if len(clustered.cells) >= LEAST_CELLS:
        traits = traits_of(clustered, attributes)
        other_seed = workspace.settings.seed + 1  # The model's own would agree with itself.
        fits = clusterings(data, model.settings, plan.seeds, other_seed)
        for role in OTHER:
            members = clustered.members(role)
            refits = [fit[role == "item"][members["position"]] for fit in fits]
            stability[f"{role}s"] = agreement.mean_agreement(refits)
            recovered = agreement.recoveries(members["cluster"], refits)
            clusters[role] = clusters[role].join(recovered, "cluster", maintain_order="left")
            tracks += agreement.tracks(role, clustered.everyone[role], *attributes[role])

    cohort = None if position is None else cohort_of(clustered, position, days)
    tables = _named_tables(clustered)
    if position is not None and cohort and cohort.cluster is not None:
        tables["mix-by-user"] = mix_by_user(clustered, position)
    users, items = (tables[f"{role}-members"] for role in ("user", "item"))
    analysis = Analysis(
        analysed_at=datetime.now(UTC),
        kind=data.kind,
        version=version,
        counts=Counts(item_clusters=clustered.count("item"), user_clusters=clustered.count("user")),
        users=len(users),
        items=len(items),
        cells=len(clustered.cells),
        unclustered={f"{r}s": tables[f"{r}-members"]["cluster"].null_count() for r in OTHER},
        block_means=model.summary()["block_means"],
        item_clusters=clusters["item"].to_dicts(),
        user_clusters=clusters["user"].to_dicts(),
        stability=stability,
        traits=traits,
        tracks=tracks,
        release_days=weekdays.release_days(
            clustered.everyone["item"].with_columns(weekday=days).drop_nulls("cluster")
        ),
        cohort=cohort,
        notes=notes,
    )
    return Findings(analysis, reordered(clustered), tables)


def compare_counts(data: Dataset, settings: Settings, plan: AnalysisSettings) -> Comparison | None:
    """None if too few cells can be held out."""
    if len(data.cells.values) < LEAST_CELLS:
        return None
    own = C5Settings.model_validate(settings.registry.settings_of(C5.name))
    counts = sorted(set(plan.item_clusters)), sorted(set(plan.user_clusters))
    swept = sweep(data, *counts, own, plan.seeds, settings.seed)
    best, yardsticks = swept.best, {BIASES: swept.biases_mae, "svd": swept.svd_mae}
    if best is None or swept.held_out_cells < LEAST_HELD_OUT:
        return None
    return Comparison(
        cells=[cell.model_dump() for cell in swept.cells],
        best=Counts(item_clusters=best.item_clusters, user_clusters=best.user_clusters),
        best_mae=best.mae,
        worst_mae=max(cell.mae for cell in swept.cells),
        yardsticks={name: mae for name, mae in yardsticks.items() if mae is not None},
        held_out_cells=swept.held_out_cells,
    )


def _clustered(workspace: Workspace, snapshot: Snapshot) -> tuple[Clustered, str | None]:
    """The c5 in use and its version, so that the cluster numbers are the served ones; or a fit."""
    data, settings = snapshot.dataset(), workspace.settings
    if reason := unmet_need(C5, data):
        raise SettingsError(f"There are no clusters to study, since c5 cannot be fitted: {reason}.")
    live = read_active(workspace).models.get(C5.name)
    if live and live.suits(snapshot.info):
        model = place(cast(C5, live.load(workspace)), data, live.last_serial)
    else:
        live, model = (
            None,
            fit_model(C5, data, settings.registry.settings_of(C5.name), settings.seed),
        )
    clustered = Clustered(data, model, snapshot.user_ids(), snapshot.item_ids())
    return clustered, live.version if live else None


def _catalogue(data: Dataset, named: str | None) -> tuple[Attributes, pl.Series, list[str]]:
    """The attributes, with episode dates turned into weekdays; the weekdays; and any notes."""
    features, types = data.catalogue.features(data.n_items), data.catalogue.column_types
    column = weekdays.weekday_column(features.columns, named)
    if column is None:
        return (features, types), pl.Series([None] * data.n_items, dtype=pl.String), []
    days = weekdays.usual_weekdays(features[column])
    if not days.count():
        note = f"Column {column!r} gives no weekdays: write day names (Monday, Mon) or ISO dates."
        return (features, types), days, [note]
    return (features.with_columns(days.alias(column)), types | {column: "category"}), days, []


def _named_tables(clustered: Clustered) -> dict[str, pl.DataFrame]:
    tables = {}
    for role in OTHER:
        seen = clustered.everyone[role].filter(pl.col("cells") > 0).drop("position")
        tables[f"{role}-members"] = seen.sort(
            "cluster", "volume", "id", descending=[False, True, False], nulls_last=True
        )
        tables[f"{role}-typical"] = portraits.typical_members(clustered, role)
        tables[f"{role}-distinguishing"] = portraits.distinguishing(clustered, role)
    return tables

"""The cluster study in words. Users are named only where `Findings` are given."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from twinbeat.analysis.clustered import OTHER, Role
from twinbeat.analysis.results import BIASES, Analysis, Findings
from twinbeat.reports.blocks import Block, Heading, Paragraph
from twinbeat.reports.cohort import describe_cohort, figures

TOO_LITTLE = "There is too little data to measure this."
UNSTABLE = 0.2
"""An adjusted Rand index between seeds."""
NEGLIGIBLE = 0.01
"""A share of the error."""
UNITS = {"clicks": "share of cells filled", "ratings": "rating", "counts": "log(1 + count)"}
SCALES = {
    "clicks": "of which about half are clicks (1) and the rest are not (0)",
    "ratings": "on the scale of the ratings",
    "counts": "on the scale of log(1 + count)",
}
VOLUMES = {"clicks": "user-item pairs", "ratings": "ratings", "counts": "the counts"}
TRACKING = ((0.5, "largely follow"), (0.2, "partly follow"), (0.05, "only faintly follow"))


def describe(
    analysis: Analysis, findings: Findings | None = None, plots: bool = True
) -> Iterator[Block]:
    yield from _overview(analysis)
    if analysis.cohort:
        by_user = findings.tables.get("mix-by-user") if findings else None
        yield from describe_cohort(analysis.cohort, analysis.kind, by_user)
    yield from _sweep(analysis, plots)
    if plots:
        yield from _heat_maps(analysis, findings)
    for role in OTHER:
        yield from _clusters(analysis, role, findings)
    yield from _tracks(analysis)
    if analysis.release_days:
        yield Heading("Release days")
        yield Paragraph("The items of each cluster, by the day on which they usually come out.")
        yield figures(analysis.release_days)


def _overview(analysis: Analysis) -> Iterator[Block]:
    counts = analysis.counts
    model = (
        f"c5 version {analysis.version}, which is in use"
        if analysis.version
        else "a c5 fitted for this report, since none is in use"
    )
    yield Paragraph(
        f"{analysis.items:,} items by {analysis.users:,} users, with {analysis.cells:,} filled "
        f"cells of {analysis.kind}. This describes {model}: {counts.item_clusters} item clusters "
        f"by {counts.user_clusters} user clusters."
    )
    for side, count in analysis.unclustered.items():
        if count:
            yield Paragraph(f"New {side} with too few cells for a cluster, left out: {count:,}.")
    for side, index in analysis.stability.items():
        if index is not None and index < UNSTABLE:
            yield Paragraph(
                f"The clusters of {side} are mostly chance: another seed gives quite different "
                "ones. Do not read them as real groups."
            )
    yield from map(Paragraph, analysis.notes)


def _sweep(analysis: Analysis, plots: bool) -> Iterator[Block]:
    yield Heading("How many clusters?")
    if not (sweep := analysis.sweep):
        yield Paragraph(TOO_LITTLE)
        return
    scores = {"c5, best counts": sweep.best_mae, "c5, worst counts": sweep.worst_mae}
    scores |= sweep.yardsticks
    spread = sweep.worst_mae - sweep.best_mae
    gaps = {name: mae - sweep.best_mae for name, mae in sweep.yardsticks.items()}
    verdicts = (
        f"Changing to {name} {'adds' if gap >= 0 else 'saves'} {abs(gap):.2g}, which matters "
        f"{'less than' if spread > abs(gap) else 'at least as much as'} the cluster counts."
        for name, gap in gaps.items()
    )
    yield Paragraph(
        f"The sweep chooses {sweep.best.item_clusters} item clusters by "
        f"{sweep.best.user_clusters} user clusters, by mean absolute error (MAE) on "
        f"{sweep.held_out_cells:,} held-out cells, {SCALES[analysis.kind]}."
    )
    yield Paragraph(f"The worst cluster counts add {spread:.2g} to the error. {' '.join(verdicts)}")
    if gaps[BIASES] < NEGLIGIBLE * sweep.best_mae:
        yield Paragraph(
            f"No clustering beats biases alone by even {NEGLIGIBLE:.0%}, so the choice is weak."
        )
    yield figures([{"model": name, "MAE": mae} for name, mae in scores.items()])
    if plots:
        from twinbeat.reports.cluster_pictures import sweep_map

        yield sweep_map(sweep)


def _heat_maps(analysis: Analysis, findings: Findings | None) -> Iterator[Block]:
    from twinbeat.reports.cluster_pictures import matrix_map
    from twinbeat.reports.pictures import block_map

    yield Heading("Blocks")
    yield Paragraph(
        f"A block is where a user cluster meets an item cluster. Colour is the mean "
        f"{UNITS[analysis.kind]}, and white is empty."
    )
    if findings and np.isfinite(findings.matrix.values).any():
        yield matrix_map(findings.matrix, UNITS[analysis.kind])
    yield block_map("c5", analysis.block_means)


def _clusters(analysis: Analysis, role: Role, findings: Findings | None) -> Iterator[Block]:
    yield Heading(f"{role.capitalize()} clusters")
    index = analysis.stability.get(f"{role}s")
    stability = (
        "There is too little data to measure stability."
        if index is None
        else f"Fits from different seeds agree with an adjusted Rand index of {index:.2f} (1 is "
        "the same clusters, 0 is chance). A cluster's stability is its mean overlap with its best "
        "match in those fits; below 0.5, do not count on seeing it again."
    )
    records = analysis.item_clusters if role == "item" else analysis.user_clusters
    count = getattr(analysis.counts, f"{role}_clusters")
    filled = f"Only {len(records)} of the {count} have members. " * (len(records) < count)
    yield Paragraph(f"{filled}Volume adds up {VOLUMES[analysis.kind]}. {stability}")
    yield figures(records)
    if not findings:
        return
    other = OTHER[role]
    measure = (
        f"how far its ratings stand above what the {role}'s and the {other}'s means would give"
        if analysis.kind == "ratings"
        else f"their mean share of a member's volume, and its ratio to that among all {role}s"
    )
    yield Paragraph(
        f"Who is typical, and which {other}s set a cluster apart. In brackets: {measure}."
    )
    typical, apart = (findings.tables[f"{role}-{name}"] for name in ("typical", "distinguishing"))
    yield figures(
        [
            {
                "cluster": number,
                f"typical {role}s": "; ".join(typical.filter(cluster=number)["name"]),
                "set apart by": "; ".join(map(_mark, apart.filter(cluster=number).to_dicts())),
            }
            for number in (record["cluster"] for record in records)
        ]
    )


def _mark(column: dict[str, Any]) -> str:
    if "residual" in column:
        return f"{column['name']} ({column['residual']:+.1f})"
    return f"{column['name']} ({column['share']:.1%}, \N{MULTIPLICATION SIGN}{column['lift']:.1f})"


def _tracks(analysis: Analysis) -> Iterator[Block]:
    yield Heading("What the clusters track")
    if not analysis.tracks:
        yield Paragraph(TOO_LITTLE)
        return
    sentences = ["The adjusted Rand index is 1 for the same grouping, and near 0 for chance."]
    for role in OTHER:
        closest = next((r for r in analysis.tracks if r["clusters_of"] == f"{role}s"), None)
        if closest:
            how = next((how for least, how in TRACKING if closest["adjusted_rand"] >= least), None)
            claim = f"{how} {closest['against']}" if how else "follow nothing that was compared"
            sentences.append(f"The {role} clusters {claim}.")
    yield Paragraph(" ".join(sentences))
    yield figures(analysis.tracks)

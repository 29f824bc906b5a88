"""The cluster study in words. Users are named only where `Findings` are given."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from twinbeat.analysis.clustered import OTHER, Role
from twinbeat.analysis.findings import BIASES, Analysis, Findings
from twinbeat.reports.blocks import Block, Heading, Paragraph
from twinbeat.reports.cohort_report import describe_cohort, figures
from twinbeat.reports.traits_report import VOLUMES, describe_traits, summary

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


def report(
    analysis: Analysis, findings: Findings | None = None, plots: bool = True
) -> Iterator[Block]:
    """The whole, for a page or a terminal."""
    yield Paragraph(verdict(analysis))
    yield from describe(analysis, findings, plots)


def verdict(analysis: Analysis) -> str:
    """What the item clusters are, and whether to rely on them."""
    if not analysis.traits:
        return "There are too few events to say what the clusters are."
    found, index = summary(analysis, "item"), analysis.stability.get("items")
    if index is not None and index < UNSTABLE:
        return f"{found} {_unstable('items', True)}" if found else _unstable("items", False)
    return found or (
        "The item clusters group items with like audiences, and nothing in the catalogue tells "
        "them apart."
    )


def describe(
    analysis: Analysis, findings: Findings | None = None, plots: bool = True
) -> Iterator[Block]:
    yield from _overview(analysis)
    if analysis.cohort:
        by_user = findings.tables.get("mix-by-user") if findings else None
        yield from describe_cohort(analysis.cohort, analysis.kind, by_user)
    for role in OTHER:
        yield from describe_traits(analysis, role)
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
        f"Analysed on {analysis.analysed_at:%Y-%m-%d %H:%M} UTC. This describes {model}: "
        f"{counts.item_clusters} item clusters by {counts.user_clusters} user clusters, of "
        f"{analysis.items:,} items by {analysis.users:,} users, with {analysis.cells:,} filled "
        f"cells of {analysis.kind}."
    )
    for side, count in analysis.unclustered.items():
        if count:
            yield Paragraph(f"New {side} with too few cells for a cluster, left out: {count:,}.")
    if of_users := summary(analysis, "user"):
        yield Paragraph(of_users)
    index = analysis.stability.get("users")
    if index is not None and index < UNSTABLE:
        yield Paragraph(_unstable("users", bool(of_users)))
    yield from map(Paragraph, analysis.notes)


def _unstable(side: str, has_traits: bool) -> str:
    if has_traits:
        return (
            f"Beyond that, the clusters of {side} are mostly chance: another seed gives quite "
            "different ones."
        )
    return (
        f"The clusters of {side} are mostly chance: another seed gives quite different ones. "
        "Do not read them as real groups."
    )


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
        from twinbeat.reports.heat_maps import sweep_map

        yield sweep_map(sweep)


def _heat_maps(analysis: Analysis, findings: Findings | None) -> Iterator[Block]:
    from twinbeat.reports.heat_maps import matrix_map
    from twinbeat.reports.plots import block_map

    yield Heading("Blocks")
    yield Paragraph(
        f"A block is where a user cluster meets an item cluster. Colour is the mean "
        f"{UNITS[analysis.kind]}, and an empty one is blank."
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
    yield Paragraph(
        "The adjusted Rand index compares two whole groupings: 1 is the same, and near 0 is "
        "chance. It is low when several clusters share one value, or one large cluster is mixed, "
        "even if the others each hold a single value."
    )
    yield figures(analysis.tracks)

"""One item's cohort in words."""

from collections.abc import Iterator

import polars as pl

from twinbeat.analysis.findings import Cohort, Records
from twinbeat.data.kinds import Kind
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table

LARGEST_SHARES = 10
FORMATS = {
    "share_of": ".1%",
    "stability": ".2f",
    "adjusted_rand": "z.3f",
    "closeness": ".3f",
    "volume": ",.0f",
    "median_volume": ",.0f",
}


def figures(records: Records) -> Table:
    """Shares as percentages, and indices to a fixed number of places."""

    def shown(key: str, value: object) -> object:
        style = next((style for start, style in FORMATS.items() if key.startswith(start)), None)
        return format(value, style) if style and value is not None else value

    return Table.of({key: shown(key, value) for key, value in row.items()} for row in records)


def describe_cohort(cohort: Cohort, kind: Kind, by_user: pl.DataFrame | None) -> Iterator[Block]:
    yield Heading(f"The cohort of {cohort.item}")
    if cohort.cluster is None:
        yield Paragraph("It has too few cells to be given a cluster yet.")
        return
    shared = (
        "pattern and level of their ratings"
        if kind == "ratings"
        else "shape and scale of their audience"
    )
    caution = (
        f"Cohort neighbours share the {shared}. That does not mean that they share a topic, or "
        "the same listeners."
    )
    if not cohort.neighbours:
        yield Paragraph(f"It is alone in item cluster {cohort.cluster}. {caution}")
        return
    yield Paragraph(
        f"It has a volume of {cohort.volume:,.0f}, and is one of {cohort.size:,} in item cluster "
        f"{cohort.cluster}. These are the nearest. {caution}"
    )
    yield figures(cohort.neighbours)
    yield Heading("Its mix against the cohort's")
    yield Paragraph("Where its volume comes from, beside the mean mix of the rest of its cluster.")
    yield figures(cohort.mix)
    if by_user is not None:
        yield Paragraph("The same for its largest users.")
        yield figures(by_user.head(LARGEST_SHARES).to_dicts())
    if cohort.week:
        yield from _week(cohort)


def _week(cohort: Cohort) -> Iterator[Block]:
    yield Heading("A week of neighbours")
    yield Paragraph("The item on its own day, and its nearest neighbour on each other day.")
    yield figures(cohort.week)
    nearest = {day["weekday"]: day["nearest"] for day in cohort.crowding}
    most, fewest = max(nearest.values()), min(nearest.values())
    busy, quiet = (", ".join(day for day in nearest if nearest[day] == n) for n in (most, fewest))
    yield Heading("Which days they crowd")
    yield Paragraph(
        f"Of its {sum(nearest.values())} nearest neighbours, the most come out on {busy} ({most}), "
        f"and the fewest on {quiet} ({fewest})."
    )
    yield figures(cohort.crowding)

"""What the clusters are, in words."""

from collections.abc import Iterator, Sequence

from twinbeat.analysis.clustered import Role
from twinbeat.analysis.findings import Analysis, Records, Trait
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table, listing

VOLUMES = {"clicks": "user-item pairs", "ratings": "ratings", "counts": "the counts"}
COLUMNS_IN_SUMMARY = 2
MOST_NAMED = 3
"""Of a cluster's defining traits, and of its leanings. The CSV files have them all."""


def summary(analysis: Analysis, role: Role) -> str | None:
    """Such as "Of the 15 item clusters, 12 are each mostly one city". None if none has a trait."""
    traits, count = analysis.traits.get(f"{role}s", []), len(_clusters(analysis, role))
    # Clusters nearly always differ in volume, so a range says least and comes last.
    claims = [
        *_claims([trait for trait in traits if trait.form != "range"]),
        *_claims([trait for trait in traits if trait.form == "range"]),
    ]
    if not claims:
        return None
    return f"Of the {count} {role} clusters, {listing(claims[:COLUMNS_IN_SUMMARY])}."


def describe_traits(analysis: Analysis, role: Role) -> Iterator[Block]:
    traits = analysis.traits.get(f"{role}s")
    if traits is None:
        return
    yield Heading(f"What each {role} cluster is")
    if not traits:
        yield Paragraph(f"Nothing that is known of the {role}s sets a cluster apart beyond chance.")
        return
    yield Paragraph(
        f"Only what holds beyond chance is named. In brackets: the share of the cluster for which "
        f"it holds, and the share of all {role}s. Volume adds up {VOLUMES[analysis.kind]}."
        + " A taste is for what most of a user's volume goes to."
        * (role == "user")
    )
    yield Table.of(
        {"cluster": number, f"{role}s": size, "what it is": _portrait(traits, number)}
        for number, size in ((row["cluster"], row["size"]) for row in _clusters(analysis, role))
    )


def _claims(traits: Sequence[Trait]) -> Iterator[str]:
    defined = _by_column([trait for trait in traits if trait.defining])
    for subject, count in defined.items():
        yield f"{count} {'is' if count == 1 else 'are each'} mostly {subject}"
    for subject, count in _by_column([t for t in traits if _subject(t) not in defined]).items():
        yield f"{count} {'leans' if count == 1 else 'each lean'} to {subject}"


def _clusters(analysis: Analysis, role: Role) -> Records:
    return analysis.item_clusters if role == "item" else analysis.user_clusters


def _portrait(traits: Sequence[Trait], cluster: int) -> str:
    sentences = []
    for opening, defining in (("Mostly", True), ("Leans to", False)):
        parts = [
            f"{trait.label} ({trait.share:.0%} against {trait.share_overall:.0%})"
            for trait in traits
            if (trait.cluster, trait.defining) == (cluster, defining)
        ]
        if parts:
            sentences.append(f"{opening}: {'; '.join(parts[:MOST_NAMED])}.")
    return " ".join(sentences) or "Nothing sets it apart."


def _by_column(traits: Sequence[Trait]) -> dict[str, int]:
    """How many clusters have a trait of each column, the most first."""
    clusters: dict[str, set[int]] = {}
    for trait in traits:
        clusters.setdefault(_subject(trait), set()).add(trait.cluster)
    return {key: len(clusters[key]) for key in sorted(clusters, key=lambda k: -len(clusters[k]))}


def _subject(trait: Trait) -> str:
    return {
        "value": f"one {trait.column}",
        "place": "one place",
        "word": f"one word of the {trait.column}",
        "range": f"one range of {trait.column}",
        "taste": f"a taste for one {trait.column}",
    }[trait.form]

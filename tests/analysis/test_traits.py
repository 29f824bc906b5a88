import numpy as np
import polars as pl
import pytest

from twinbeat.analysis.findings import Analysis
from twinbeat.analysis.statements import candidates_of
from twinbeat.analysis.traits import find_traits
from twinbeat.demo.marketplace import CITIES, generate
from twinbeat.reports.cluster_report import verdict

ADS = generate(events=100, users=10, items=1_500).items
TYPES = {"title": "text", "category": "category", "price": "number", "city": "category"}
TYPES |= {"latitude": "latitude", "longitude": "longitude"}
LOTS = np.random.default_rng(7).integers(15, size=len(ADS))
CITY = ADS["city"].replace_strict({city[0]: n for n, city in enumerate(CITIES)}).to_numpy()
BY_CITY = np.where((LOTS < 6) & (CITY < 4), 3 * CITY + LOTS % 3, 12 + LOTS % 3)
BY_CITY[(CITY == 4) & (LOTS < 6)] = -1
"""Twelve small clusters of one city each, and three large mixed ones."""


def traits(clusters, table, types=TYPES, users=("ann",)):
    candidates = list(candidates_of(table, types, pl.Series(users)))
    numbers = pl.Series(clusters, dtype=pl.Int32).replace(-1, None)
    return [found.trait for found in find_traits(numbers, candidates)]


def verdict_on(found, stability):
    return verdict(
        Analysis.model_construct(
            traits={"items": found}, stability={"items": stability}, item_clusters=[{}] * 15
        )
    )


def test_clusters_of_one_city_are_named_so_once_and_open_the_report():
    found = traits(BY_CITY, ADS.select(*TYPES))
    expected = [(n, f"city {CITIES[n // 3][0]}", 1) for n in range(12)]
    assert [(trait.cluster, trait.label, trait.share) for trait in found] == expected
    opening = "Of the 15 item clusters, 12 are each mostly one city."
    assert verdict_on(found, 0.5) == opening
    assert verdict_on(found, 0.1).startswith(f"{opening} Beyond that, the clusters of items are")


def test_coordinates_alone_give_a_place():
    found = traits(BY_CITY, ADS.select("latitude", "longitude"))
    assert [(trait.cluster, trait.share) for trait in found] == [(n, 1) for n in range(12)]
    centre = [float(part) for part in found[0].label.partition(" km of ")[2].split(", ")]
    assert centre == pytest.approx(CITIES[0][1:], abs=0.03)


def test_words_numbers_and_tags_describe_clusters():
    chairs = ADS["title"].str.contains(r"\bchair").to_numpy()
    assert traits(chairs, ADS.select("title"))[0].label == '"chair" in title'
    prices = pl.DataFrame({"price": [None, *range(1, 101)]})
    dear = traits([0] * 81 + [1] * 20, prices)[-1]
    assert (dear.cluster, dear.label, dear.share) == (1, "price above 80", 1)
    tags = pl.DataFrame({"tags": [["jazz", "live"]] * 20 + [["live"], [], None, ["live"]] * 10})
    (jazz,) = traits([0] * 20 + [1] * 40, tags, {"tags": "tags"})[:1]
    assert (jazz.label, jazz.share_overall) == ("tags jazz", pytest.approx(1 / 3))


def test_clusters_drawn_by_lot_are_nothing():
    assert traits(LOTS, ADS.select(*TYPES)) == []
    assert verdict_on([], 0.01).startswith("The clusters of items are mostly chance")


def test_empty_columns_describe_nothing():
    assert traits(BY_CITY, ADS.select(*TYPES).clear(len(ADS))) == []


def test_a_column_of_user_ids_gives_none_away():
    sellers = pl.DataFrame({"seller": ["ann", "bob"] * 20})
    found = traits([0, 1] * 20, sellers, {"seller": "category"}, users=("ann", "bob"))
    assert [trait.label for trait in found] == ["one seller"] * 2

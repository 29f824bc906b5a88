import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.support import MARKET
from twinbeat.ranking import reasons

ITEMS, EVENTS = MARKET.items.drop("expires"), MARKET.events
USER = EVENTS["user"].mode().min()


def fit(name, rows, **options):
    columns = ["user", "item", "value"][: len(rows[0])]
    return twinbeat.fit(name, pl.DataFrame(rows, columns, orient="row"), **options)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("item-knn", reasons.FROM_ITEMS),
        ("als", reasons.FROM_ITEMS),
        ("user-knn", "taken by people with a similar history"),
        ("c5", "suits the user's cluster"),
        ("popular", reasons.POPULAR),
    ],
)
def test_every_result_has_the_reason_of_the_model_that_chose_it(name, reason):
    recommender = twinbeat.fit(name, EVENTS, ITEMS)
    results = recommender.recommend(USER, 1000)["results"]
    assert results[0]["reason"] == reason
    taken = set(EVENTS["item"])
    for result in results:
        assert ("because" in result) == (result["reason"] == reasons.FROM_ITEMS)
        if result["source"] == "popular":
            wanted = reasons.POPULAR if result["item"] in taken else reasons.UNPOPULAR
            assert result["reason"] == wanted
    assert "reason" not in recommender.similar(results[0]["item"])["results"][0]


def test_a_new_arrival_in_a_kept_place_says_so():
    recommender = twinbeat.fit("item-knn", EVENTS, ITEMS, lists={"new_share": 0.5, "new_days": 30})
    results = recommender.recommend(USER)["results"]
    new = [result["source"].startswith("new:") for result in results]
    assert any(new)
    assert [result["reason"] == reasons.NEW for result in results] == new


def test_an_item_that_contributed_next_to_nothing_is_not_named():
    rows = [(f"fan{n}", item) for n in range(30) for item in ("tea", "milk")]
    rows += [("fan0", "soap"), *((f"other{n}", "soap") for n in range(30))]
    recommender = fit("item-knn", [*rows, ("me", "tea"), ("me", "soap")])
    history, milk = recommender.lookups.history_of("me"), recommender.position_of("milk")
    assert len(recommender.models["item-knn"].evidence(history, np.array([milk])).columns) == 2
    assert recommender.recommend("me")["results"][0]["because"] == ["tea"]


def test_a_vector_that_is_close_only_by_rounding_is_not_named():
    rows = [
        (f"{g}{fan}", f"{g}{n}") for g in ("horror", "comedy") for fan in range(6) for n in (1, 2)
    ]
    results = fit("als", [*rows, ("me", "comedy1")]).recommend("me")["results"]
    assert [result.get("because") for result in results] == [["comedy1"], None, None]
    assert results[-1]["reason"] == "the model's next best choice"


def test_svd_names_the_liked_item_with_its_share_of_the_score():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"i{item}", 5 if user % 2 == item % 2 else 1)
        for user in range(60)
        for item in rng.choice(20, 12, replace=False)
    ]
    recommender = fit("svd", [*rows, ("me", "i0", 5), ("me", "i1", 1)], kind="ratings")
    model, history = recommender.models["svd"], recommender.lookups.history_of("me")
    first = recommender.recommend("me")["results"][0]
    assert (int(first["item"][1:]) % 2, first["because"]) == (0, ["i0"])
    item = recommender.lookups.positions_of([first["item"]])
    from_factors = first["score"] - model.vectors_of(item)[0, -1]
    # The dislike, which is never named, gives the other half.
    assert model.evidence(history, item).values.sum() == pytest.approx(from_factors / 2, rel=0.2)

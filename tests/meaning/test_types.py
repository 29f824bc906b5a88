"""Event types: weights, consumption and rejections."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinbeat
from tests.meaning.funnel import funnel, purchase_ndcg
from tests.support import listed
from twinbeat.data.event_types import EventTypes, common_weight
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.registry import PATHS

NAMES = {
    -1: "return Returned refund ORDER_REFUNDED order-cancelled dislike thumbs_down NotInterested",
    0: "impression Shown view_item_list remove_from_cart RemoveFromCart unlike cart_abandoned",
    0.2: "view VIEWS pv PageView view_item clicks detail-page-view return_policy_view",
    0.5: "cart carts addtocart AddToCart add_to_wishlist fav begin_checkout add_to_watch_list",
    1: "purchase buy transaction orders OrderCompleted checkout_completed like download listen",
    None: "review interview countdown returning_customer kauf",
}
CATALOGUE = pl.DataFrame(
    {"item": [f"{genre}{n}" for genre in ("horror", "comedy") for n in (1, 2)]}
)
CATALOGUE = CATALOGUE.with_columns(title="A " + pl.col("item").str.head(6) + " film of note")


def frame(rows, *more):
    return pl.DataFrame(rows, ["user", "item", "type", *more], orient="row")


def fans(name):
    genres = ("horror", "comedy")
    return [(f"{g}{fan}", f"{g}{n}", name) for g in genres for fan in range(6) for n in (1, 2)]


@pytest.mark.parametrize("weight", NAMES)
def test_common_names_have_their_weights(weight):
    assert {name: common_weight(name) for name in NAMES[weight].split()} == dict.fromkeys(
        NAMES[weight].split(), weight
    )


@pytest.mark.parametrize("model", [name for name in PATHS if name != "svd"])
@pytest.mark.parametrize("rejection", ["dislike", "Return", "REFUND"])
def test_a_rejected_item_is_neither_listed_nor_a_seed(model, rejection):
    mine = [("me", "comedy1", "like"), ("me", "horror1", "like"), ("me", "horror1", rejection)]
    fit = twinbeat.fit(model, frame(fans("like") + mine), CATALOGUE, ordered=True)
    never = twinbeat.fit(model, frame(fans("like") + mine[:1]), CATALOGUE, ordered=True)
    results = fit.recommend("me", viewed=["horror1"])["results"]
    expected = never.recommend("me", exclude=["horror1"])["results"]
    assert [(r["item"], r.get("because")) for r in results] == [
        (r["item"], r.get("because")) for r in expected
    ]
    assert results[0]["item"] == "comedy2"


def test_a_rejected_item_stays_out_where_repeats_are_allowed():
    mine = [("me", "comedy1", "like"), ("me", "horror1", "dislike")]
    fit = twinbeat.fit("ease", frame(fans("like") + mine), lists={"repeats": True})
    assert sorted(listed(fit.recommend("me"))) == ["comedy1", "comedy2", "horror2"]


def test_an_impression_teaches_nothing_and_hides_nothing():
    shown = [(f"u{n}", "horror1", "impression") for n in range(50)] + [("me", "ad", "impression")]
    fit = twinbeat.fit("ease", frame(fans("click") + shown))
    assert fit.recommend("u1") == fit.recommend("a stranger")
    scores = {result["item"]: result["score"] for result in fit.recommend("u1")["results"]}
    assert scores == {"comedy1": 1, "comedy2": 1, "horror1": 1, "horror2": 1, "ad": 0}

    fit = twinbeat.fit("ease", frame(fans("click") + shown), consumed=["impression"])
    assert "horror1" not in listed(fit.recommend("u1"))


@pytest.mark.parametrize(
    ("others", "consumed", "hidden"),
    [
        ("purchase", None, False),
        ("add_to_cart", None, False),
        ("view", None, True),
        ("click", None, True),
        ("purchase", ["VIEW"], True),
        ("view", [], False),
    ],
)
def test_a_view_hides_an_item_only_where_nothing_follows_views(others, consumed, hidden):
    fit = twinbeat.fit("ease", frame([*fans(others), ("me", "horror1", "View")]), consumed=consumed)
    assert ("horror1" not in listed(fit.recommend("me"))) == hidden


def test_one_purchase_does_not_change_what_a_log_of_views_means():
    views = [(f"u{n}", f"i{n % 7}", "view") for n in range(300)]
    data = from_frames(frame([*views, ("buyer", "i1", "purchase")])).data
    assert data.events.consumed.all() and (data.events.weight == 1).all()


def test_weights_are_relative_and_unlisted_names_keep_their_place():
    types = EventTypes(types={"Kauf": 10, "ansicht": 1}).seeing({"kauf": 50, "Ansicht": 500})
    assert types.meaning("KAUF")[:2] == (1, True)
    assert types.meaning("Ansicht")[:2] == (0.1, False)
    assert types.meaning("cart")[:2] == (0.5, False)
    assert types.meaning("refund").weight == -1
    assert types.meaning(None)[:2] == (1, True)


def test_a_negative_quantity_is_a_return():
    rows = [("me", "bin", 3, 1), ("me", "bin", -3, 2), ("me", "mug", 1, 1), ("you", "bin", 1, 1)]
    events = pl.DataFrame(rows, ["user", "item", "value", "time"], orient="row")
    data, _, items = from_frames(events)
    assert items[data.histories.of_one(0).cells.columns].to_list() == ["mug"]
    assert items[data.histories.of_one(0).barred.columns].to_list() == ["bin"]


WEIGHTS = {"view": 0.2, "cart": 0.5, "purchase": 1, "impression": 0, "return": -1}
EVENT = st.tuples(*map(st.sampled_from, ("ab", "xyz", sorted(WEIGHTS))), st.integers(0, 4))


@given(st.lists(EVENT, min_size=1, max_size=30))
def test_histories_equal_a_plain_calculation(rows):
    data, users, items = from_frames(frame([*rows, ("c", "x", "purchase", 0)], "time"))
    for user in {row[0] for row in rows}:
        weights, excluded = {}, set()
        for item in "xyz":
            own = [(name, time) for who, what, name, time in rows if (who, what) == (user, item)]
            returned = max((time for name, time in own if name == "return"), default=-1)
            names = {name for name, time in own if time > returned}
            if returned >= 0 or "purchase" in names:
                excluded.add(item)
            if (returned < 0 or "purchase" in names) and names - {"impression"}:
                weights[item] = pytest.approx(max(map(WEIGHTS.get, names)))
        history = data.histories.of_one(users.index_of(user))
        assert dict(zip(items[history.cells.columns], history.cells.values, strict=True)) == weights
        assert set(items[history.excluded.columns]) == excluded


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ["return"]}, "needs a weight above 0"),
        ({"target": []}, "at least 1 item"),
        ({"types": {"View": 1, "view": 2}}, "two weights"),
    ],
)
def test_senseless_settings_are_named(options, message):
    with pytest.raises(twinbeat.TwinbeatError, match=message):
        twinbeat.fit("popular", frame(fans("like")), **options)


def test_a_configured_type_that_the_log_lacks_is_reported():
    types = EventTypes(types={"refund": -1}, consumed=["purchse", "VIEW"], target=["signup"])
    assert list(types.unmatched(["Purchase", "View"])) == [
        ("No event has the type 'refund', which `types` names.", False),
        ("No event has the type 'purchse', which `consumed` names. Did you mean 'Purchase'?", True),
        ("No event has the type 'signup', which `target` names.", True),
        ("Events of the type 'Purchase' are not `consumed`, and not in `[types]`.", False),
    ]


def test_aiming_at_purchases_beats_equal_weights_at_predicting_them():
    past, bought = funnel(seed=0)
    equal = dict.fromkeys(past["type"], 1)
    aimed, level = (
        purchase_ndcg(twinbeat.fit("blend", past, consumed=["purchase"], **options), bought)
        for options in ({"target": ["purchase"]}, {"types": equal})
    )
    assert aimed > 1.1 * level

import pytest

from twinbeat.evaluation.results import AgainstLive, Estimate, Scorecard, Standing
from twinbeat.pipeline.training.promotion_gate import judge_promotion, losses


def estimated(value, error):
    return Estimate(value=value, low=value - 2 * error, high=value + 2 * error, error=error)


def paired(new, live, error=0.005):
    pair = AgainstLive(
        new_model="blend",
        live_model="ease",
        new=estimated(new, error),
        live=estimated(live, error),
        gain=estimated(new - live, error),
        change=new / live - 1,
    )
    return {"similar": pair}


def card(score, popular=0.1, knn=0.3, error=0.005, method="time"):
    def about(value):
        return estimated(value, error)

    standing = Standing(
        model="blend",
        merit=about(score),
        edge=about(score / (score + popular)),
        deficits={"popular": about(popular - score), "item-knn": about(knn - score)},
    )
    return Scorecard(basis={"method": method}, standings={"similar": standing})


@pytest.mark.parametrize(
    ("new", "live", "expected"),
    [
        (card(0.4), card(0.4), {}),
        (card(0.24, knn=0.2), card(0.4), {"collapse": 0.4}),
        (card(0.24, knn=0.2, error=0.04), card(0.4, error=0.04), {}),
        (card(0.2, popular=0.05, knn=0.15), card(0.4), {"score_drop": 0.5}),
        (card(0.4, popular=0.3), card(0.4), {}),
        (card(0.24, knn=0.2, method="newest"), card(0.4), {}),
        (card(0.4, knn=0.5), card(0.4), {"behind_references": 0.2}),
        (card(0.15), card(0.15), {"still_behind_references": 0.5}),
        (card(0.15), None, {"still_behind_references": 0.5}),
    ],
    ids=[
        "steady",
        "collapsed",
        "noise",
        "a hard season",
        "a season of best-sellers",
        "another split method",
        "fell behind",
        "was behind already",
        "nothing live",
    ],
)
def test_only_significant_losses_are_measured(new, live, expected):
    assert {loss.measure: loss.share for loss in losses(new, live, {})} == pytest.approx(expected)


HALVED = card(0.2, popular=0.05, knn=0.15)


@pytest.mark.parametrize(
    ("new", "pair", "expected"),
    [
        (HALVED, paired(0.2, 0.4), {"collapse": 0.5}),
        (card(0.2, knn=0.15, method="newest"), paired(0.2, 0.4), {"collapse": 0.5}),
        (HALVED, paired(0.2, 0.2), {"score_drop": 0.5}),
        (card(0.1, knn=0.1), paired(0.1, 0.1), {"collapse": 0.75}),
        (card(0.4), paired(0.4, 0.5, error=0.04), {}),
        (card(0.4), paired(0.4, 0.2), {}),
    ],
    ids=["the lift stands", "another basis", "a hard season", "junk questions", "noise", "better"],
)
def test_the_live_models_are_asked_the_same_questions(new, pair, expected):
    found = {loss.measure: loss.share for loss in losses(new, card(0.4), pair)}
    assert found == pytest.approx(expected)


def test_a_loss_must_be_large_and_the_workspace_can_say_how_large(shop):
    new, live = card(0.368, error=0.001), card(0.4, error=0.001)
    pair = paired(0.368, 0.4, error=0.001)
    assert judge_promotion(shop, new, live, pair).passed
    shop.expect("promotion", "collapse", max_value=0.06)
    assert judge_promotion(shop, new, live, pair).reason.startswith(
        'At "Similar items", the new blend is 8% worse '
        "than the live ease on the same questions (hit rate 0.368 against 0.400)."
    )

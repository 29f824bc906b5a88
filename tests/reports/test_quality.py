import pytest

from tests.pipeline.test_promotion import paired
from tests.reports.examples import evaluation
from twinbeat.reports.blocks import Table
from twinbeat.reports.markdown import to_markdown
from twinbeat.reports.quality_report import comparison, describe, verdict

BOTH = '"For you" and "Similar items"'


def words(**facts):
    return to_markdown(describe(evaluation(**facts), plots=False))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (
            evaluation(),
            f"The best model is ease at {BOTH}. The default model is clearly behind at {BOTH}.",
        ),
        (
            evaluation(lead_error=0.05),
            'The best model is ease at "For you" (within noise of blend) and "Similar items" '
            "(within noise of blend).",
        ),
        (evaluation(tasks={}), "There are too few held-out events to say which model is best."),
        (
            evaluation("accepted"),
            "The new models were accepted. Against the live ones on the same questions, they are "
            '50% better at "Similar items".',
        ),
        (
            evaluation("accepted", against_live=paired(0.3, 0.31), findings=["Scores fell"]),
            "The new models were accepted. On the same questions they differ from the live ones by "
            "no more than noise. Warning: Scores fell.",
        ),
        (
            evaluation("refused", findings=["It is worse", "Scores fell"]),
            "The new models were refused, and the live ones stay. It is worse.",
        ),
    ],
)
def test_the_verdict(found, expected):
    assert verdict(found) == expected


def test_new_is_shown_against_live_only_for_a_retrain():
    table = list(comparison(evaluation("refused", against_live=paired(0.134, 0.247))))[1]
    row = ["Similar items (hit rate)", "ease: 0.247 ±0.010", "blend: 0.134 ±0.010", "46% worse"]
    assert table.rows == [row]
    close = list(comparison(evaluation("accepted", against_live=paired(0.39, 0.4))))[1]
    assert close.rows[0][-1] == "2.5% worse, within noise"
    assert not list(comparison(evaluation()))


def test_the_detail_says_when_and_what_was_measured():
    plain, unordered = words(), words(ordered=False, target=["purchase", "cart"])
    assert "Measured on 2024-07-01 03:05 UTC. This describes the live models." in plain
    assert "The best is ease: nDCG 0.400, against 0.300 for blend. That lead is more than" in plain
    assert ("no order" in plain, "no order" in unordered) == (False, True)
    assert "events of any type." in plain
    assert "events of the target types: purchase, cart." in unordered


def test_every_metric_is_explained():
    tables = [block for block in describe(evaluation(), plots=False) if isinstance(block, Table)]
    for scores, meanings in (tables[:2], tables[2:4]):
        assert [name for name, _ in meanings.rows] == scores.columns[1:]

from datetime import UTC, datetime

from twinbeat.pipeline.problems import Problem
from twinbeat.reports.blocks import Paragraph, Table
from twinbeat.reports.run_report import tell
from twinbeat.warehouse.intake import FileReport

SINCE = datetime(2024, 7, 1, 3, 5, tzinfo=UTC)
REFUSED = Problem(gate="events", subject="bad.csv", reason="No row has an item.", since=SINCE)


def test_the_opening_says_once_that_a_problem_stands():
    def opening(outcome, *problems):
        return next(tell([], outcome, list(problems))).text

    failed = f"The ingest failed. {REFUSED.reason}"
    assert opening("Done.") == "Done."
    assert opening("Done.", REFUSED) == "1 problem needs attention. This run: Done."
    assert opening(failed, REFUSED) == failed


def test_a_reason_is_a_paragraph_and_never_a_cell():
    blocks = list(
        tell(
            [FileReport(source="events", path="bad.csv", refused=REFUSED.reason)],
            "Done.",
            [REFUSED],
        )
    )
    told = "[events, since 2024-07-01 03:05:00 UTC] Refused bad.csv: No row has an item."
    assert Paragraph(told) in blocks
    assert blocks[-1] == Table(["file", "refused"], [["bad.csv", "yes"]])


def test_refused_models_say_what_clears_them():
    problem = Problem(gate="model", subject="c5", reason="It failed", models=["c5"])
    assert str(problem).startswith("It failed. This stands until a retrain of c5 goes live")

import json

import polars as pl
import pytest

from twinbeat.core.errors import SettingsError
from twinbeat.core.gates import judge

HEALTHY = {"non_finite_parameters": 0, "non_finite_scores": 0, "distinct_scores": 7}


def test_a_failure_names_the_expectation_and_what_it_observed(shop):
    assert judge(shop.expectations, "model", "c5", HEALTHY).passed
    reason = judge(shop.expectations, "model", "c5", HEALTHY | {"non_finite_scores": 3}).reason
    assert "Every score is finite" in reason
    assert reason.endswith("observed 3.")


def test_a_measure_that_is_not_a_number_fails(shop):
    assert not judge(
        shop.expectations, "model", "c5", HEALTHY | {"non_finite_scores": float("nan")}
    ).passed


def test_a_workspace_overrides_an_expectation(shop):
    shop.expect("model", "distinct_scores", min_value=8)
    verdict = judge(shop.expectations, "model", "c5", HEALTHY)
    assert (len(verdict.checks), len(verdict.failures)) == (3, 1)


def test_a_workspace_adds_an_expectation_on_rows(shop):
    shop.expect("model", "value", max_value=5)
    verdict = judge(
        shop.expectations, "model", "c5", HEALTHY, lambda: pl.DataFrame({"value": [1, 9, 8]})
    )
    assert [check.observed for check in verdict.failures] == ["2 unexpected values"]


def test_a_misspelt_expectation_or_column_is_an_error(shop):
    shop.expect("model", "distinct_score", min_value=8)
    with pytest.raises(SettingsError, match="'distinct_score'"):
        judge(shop.expectations, "model", "c5", HEALTHY)
    suite = {"expectations": [{"type": "expect_luck", "kwargs": {"column": "distinct_scores"}}]}
    (shop.expectations / "model.json").write_text(json.dumps(suite))
    with pytest.raises(SettingsError, match="expect_luck"):
        judge(shop.expectations, "model", "c5", HEALTHY)


def test_a_misnamed_suite_is_not_passed_over(shop):
    shop.expectations.mkdir()
    (shop.expectations / "event.json").write_text('{"expectations": []}')
    with pytest.raises(SettingsError, match=r"event\.json is no gate's suite.*events\.json"):
        judge(shop.expectations, "model", "c5", HEALTHY)


def test_a_pass_under_a_condition_does_not_vouch_for_the_next_subject(shop):
    many = {"column": {"name": "distinct_scores"}, "operator": ">", "parameter": 10}
    shop.expect("model", "pairs", min_value=1, row_condition={"type": "comparison", **many})
    measures = HEALTHY | {"pairs": 0}
    assert judge(shop.expectations, "model", "c5", measures).passed
    assert not judge(shop.expectations, "model", "c5", measures | {"distinct_scores": 11}).passed

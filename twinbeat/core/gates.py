"""Judging a stage with its Great Expectations suite.

Each stage measures all of its data itself, and the suite judges those measures as a one-row table:
that is as thorough as showing it every row, and takes no longer for ten million.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Collection, Mapping
from importlib.resources import files
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from twinbeat.core.errors import GateError, SettingsError
from twinbeat.core.storage import read_json

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Expectation = dict[str, Any]

_passed_at_zero: set[tuple[str, float]] = set()
"""The key is all that the outcome depends on, so this is never cleared."""


class Check(BaseModel):
    description: str
    expectation: str
    observed: str
    passed: bool
    critical: bool
    remedy: str | None
    measure: str | None = None
    cause: str = ""
    """What was found, in plain words."""

    @property
    def finding(self) -> str:
        return f'"{self.description}" ({self.expectation}) observed {self.observed}'

    def __str__(self) -> str:
        return ". ".join(filter(None, (self.cause, self.finding, self.remedy)))


class Verdict(BaseModel):
    gate: str
    subject: str
    checks: list[Check]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.critical and not check.passed]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def reason(self) -> str:
        """The plain causes first, then what the gate observed, then the remedies."""
        if self.passed:
            return ""
        findings = "; ".join(check.finding for check in self.failures)
        remedies = [check.remedy for check in self.failures if check.remedy]
        told_at_length = {
            one for one in remedies for other in remedies if other.startswith(f"{one},")
        }
        sentences = (
            *(check.cause for check in self.failures),
            f"The {self.gate} gate refused {self.subject}: {findings}",
            *(remedy for remedy in remedies if remedy not in told_at_length),
        )
        return ". ".join(dict.fromkeys(filter(None, sentences))) + "."

    def explained(self, causes: Mapping[str, str]) -> Verdict:
        """`causes` says what each measure means, should it fail."""
        checks = [
            check
            if check.passed
            else check.model_copy(update={"cause": causes.get(check.measure or "", check.cause)})
            for check in self.checks
        ]
        return self.model_copy(update={"checks": checks})

    def waiving(self, measures: Collection[str]) -> Verdict:
        """The same findings, with those on these measures as warnings."""
        checks = [
            check.model_copy(update={"critical": False}) if check.measure in measures else check
            for check in self.checks
        ]
        return self.model_copy(update={"checks": checks})

    def enforce(self) -> Verdict:
        if not self.passed:
            raise GateError(self.reason, self)
        return self


def judge(
    own_suites: Path,
    gate: str,
    subject: str,
    measures: Mapping[str, float],
    rows: Callable[[], pl.DataFrame] | None = None,
) -> Verdict:
    """Expectations on a measure see the measures. Any others, from `own_suites`, see `rows()`."""
    import pandas as pd

    suite = load_suite(own_suites, gate)
    on_rows = [entry for entry in suite if _column(entry) not in measures]
    on_measures = [entry for entry in suite if entry not in on_rows]
    checks = [
        _check(entry, holds, measures[entry["kwargs"]["column"]])
        for entry, holds in zip(on_measures, _hold(on_measures, measures), strict=True)
    ]
    if on_rows:
        table = rows().to_pandas() if rows else pd.DataFrame()
        for entry in on_rows:
            if not rows or _column(entry) not in (None, *table.columns):
                raise SettingsError(
                    f"expectations/{gate}.json names the column {_column(entry)!r}, which the "
                    f"{gate} gate does not have. It has: {', '.join([*measures, *table.columns])}."
                )
        for entry, outcome in _validate(on_rows, table):
            # Counts only: the values themselves may be user ids, and verdicts go into artifacts.
            observed = outcome.result.get("observed_value")
            if not isinstance(observed, Real):
                observed = f"{outcome.result.get('unexpected_count', 'some')} unexpected values"
            checks.append(_check(entry, bool(outcome.success), observed))
    return Verdict(gate=gate, subject=subject, checks=checks)


def load_suite(own_suites: Path, gate: str) -> list[Expectation]:
    """A workspace's expectation replaces the built-in one of the same type and column, or adds."""
    built_in = {file.name: file for file in files("twinbeat").joinpath("expectations").iterdir()}
    for file in own_suites.glob("[!.]*.json"):
        if file.name not in built_in:
            raise SettingsError(
                f"{file} is no gate's suite, so it would never run. "
                f"Name it one of {', '.join(sorted(built_in))}, or move it."
            )
    suite: list[Expectation] = json.loads(built_in[f"{gate}.json"].read_bytes())["expectations"]
    own_file = own_suites / f"{gate}.json"
    if not own_file.exists():
        return suite
    try:
        own = list(read_json(own_file)["expectations"])
        replaced = {(entry["type"], _column(entry)) for entry in own}
    except (KeyError, TypeError, AttributeError) as error:
        raise SettingsError(
            f'{own_file} must hold {{"expectations": [{{"type": ..., "kwargs": {{...}}}}]}}.'
        ) from error
    return [entry for entry in suite if (entry["type"], _column(entry)) not in replaced] + own


def suite_digest(own_suites: Path, gate: str) -> str:
    return hashlib.sha256(json.dumps(load_suite(own_suites, gate)).encode()).hexdigest()[:16]


def _column(entry: Expectation) -> str | None:
    column: str | None = entry.get("kwargs", {}).get("column")
    return column


def _hold(suite: list[Expectation], measures: Mapping[str, float]) -> list[bool]:
    """Passes are remembered: most measures are 0 for every file, and a check takes 20 ms."""
    import pandas as pd

    def case(entry: Expectation) -> tuple[str, float]:
        return json.dumps(entry), measures[entry["kwargs"]["column"]]

    new = [entry for entry in suite if case(entry) not in _passed_at_zero]
    outcomes = _validate(new, pd.DataFrame([measures])) if new else []
    # Great Expectations takes NaN for a missing value, which is within any bounds.
    failed = [e for e, outcome in outcomes if not outcome.success or math.isnan(case(e)[1])]
    # With a condition, the outcome depends on other measures too.
    passed = (e for e in new if e not in failed and not e["kwargs"].get("row_condition"))
    _passed_at_zero.update(case(e) for e in passed if case(e)[1] == 0)
    return [entry not in failed for entry in suite]


def _validate(suite: list[Expectation], table: pd.DataFrame) -> list[tuple[Expectation, Any]]:
    import great_expectations as gx
    from great_expectations.data_context.types import base as config

    # A context for each call: one shared between threads mixes up their batches.
    context = gx.get_context(
        mode="ephemeral",
        project_config=config.DataContextConfig(
            store_backend_defaults=config.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=config.ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        ),
    )
    batch = context.data_sources.pandas_default.read_dataframe(table)
    return [(entry, batch.validate(_expectation(entry))) for entry in suite]


def _expectation(entry: Expectation) -> Any:
    """Built one by one, because a suite drops a misspelt expectation without failing."""
    from great_expectations.exceptions.exceptions import GreatExpectationsError
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    try:
        return ExpectationConfiguration(**entry).to_domain_obj()
    except (GreatExpectationsError, TypeError, ValueError) as error:
        raise SettingsError(f"The expectation {entry['type']!r} is not valid: {error}") from error


def _check(entry: Expectation, passed: bool, observed: object) -> Check:
    bounds = ", ".join(f"{key}={value}" for key, value in entry.get("kwargs", {}).items())
    return Check(
        description=entry.get("description") or _column(entry) or entry["type"],
        expectation=f"{entry['type']}: {bounds}",
        observed=f"{observed:.6g}" if isinstance(observed, float) else str(observed),
        passed=passed,
        critical=entry.get("severity", "critical") == "critical",
        remedy=entry.get("meta", {}).get("remedy"),
        measure=_column(entry),
        cause="" if passed else entry.get("meta", {}).get("cause", ""),
    )

"""Schemathesis makes requests from the description, valid and not, against the real server."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.support import MARKET

USER, ITEM = MARKET.events.row(0)[:2]


def test_no_request_gives_a_server_error(trained, served):
    client = served(trained)
    schema = schemathesis.openapi.from_url(f"{client.address}/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    with_input = [operation for operation in operations if operation.query or operation.body]
    assert {operation.label for operation in with_input} >= {
        *(f"GET /{route}" for route in ("similar", "recommend", "predict")),
        *("POST /events", "POST /items", "DELETE /items"),
    }
    for operation in with_input:
        for mode in GenerationMode:
            probe(operation.as_strategy(generation_mode=mode))


def probe(cases):
    @settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases, st.booleans())
    def ask(case, known):
        if known and case.method == "GET" and isinstance(case.query, dict):
            # Random ids would never get past "not found".
            case.query |= {k: v for k, v in [("user", USER), ("item", ITEM)] if k in case.query}
        case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])

    ask()

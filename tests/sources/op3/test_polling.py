from types import SimpleNamespace

import polars as pl
import pytest
from pydantic import ValidationError

from twinbeat.sources.op3.polling import poll
from twinbeat.sources.op3_errors import Op3Error
from twinbeat.sources.op3_settings import DOWNLOADS, Op3


@pytest.fixture
def polled(op3, studio):
    return lambda token=op3.token: poll(studio, studio.settings.op3, lambda: token)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("twinbeat.sources.op3.client.time", SimpleNamespace(sleep=taken.append))
    return taken


def test_a_show_is_read_once_a_day(polled, hours_pass):
    assert polled().read == 6
    hours_pass(23)
    assert polled().read == 0
    hours_pass(1)
    assert polled().read == 6


def test_a_rate_limit_is_waited_out(op3, polled, pauses):
    op3.next_statuses = [429] * 3
    assert (polled().read, pauses) == (6, [2, 4, 8])


def test_a_lasting_rate_limit_stops_the_poll_for_an_hour(op3, polled, pauses, hours_pass):
    op3.next_statuses = [429] * 6
    for _ in range(2):
        with pytest.raises(Op3Error, match="429"):
            polled()
    assert (sum(pauses), len(op3.requests)) == (62, 6)
    hours_pass(1)
    assert polled().read == 6


@pytest.mark.parametrize(("status", "cause"), [(401, "token"), (403, "token"), (302, "redirect")])
def test_a_refusal_or_redirect_ends_the_poll_at_once(op3, polled, status, cause):
    op3.next_statuses = [status]
    with pytest.raises(Op3Error, match=cause) as refusal:
        polled()
    assert len(op3.requests) == 1
    assert op3.token not in str(refusal.value)


def test_a_corrected_token_is_tried_at_once(polled):
    for token in ("", "two\nlines", "wrong"):
        with pytest.raises(Op3Error, match="OP3_TOKEN"):
            polled(token)
    assert polled().read == 6


@pytest.mark.parametrize("body", ["<html>", {}, {"appDownloads": {"app 1": -1}}])
def test_an_odd_reply_fails_only_its_show(op3, polled, body):
    op3.broken[op3.shows[0]] = 200, body
    report = polled()
    assert (report.read, len(report.failed)) == (5, 1)


def test_a_show_listed_by_both_ids_counts_once(op3, studio, polled):
    guid = "00000000-0000-5000-8000-000000000001"
    op3.guids[guid] = op3.shows[0]
    studio.configure(f'shows = ["{guid}"]')
    assert polled().read == 7
    assert pl.read_parquet(studio.root / DOWNLOADS).height == 30


@pytest.mark.parametrize(
    "wrong", [{"url": "http://example.invalid"}, {"shows": ["../a"]}, {"shows": []}]
)
def test_unusable_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        Op3(**{"shows": ["0" * 32]} | wrong)

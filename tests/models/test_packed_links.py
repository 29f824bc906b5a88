from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinbeat.core.rows import Rows
from twinbeat.core.state import flatten, restore
from twinbeat.data.query import Query
from twinbeat.demo.marketplace import generate
from twinbeat.models import linked, packed_links
from twinbeat.models.fitting import fit_model, place
from twinbeat.models.linked import NO_LINKS, Tables, propose_linked, score_linked
from twinbeat.models.packed_links import PackedLinks
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.registry import built_in


def unpacked(links):
    return Tables(NO_LINKS, packed=PackedLinks.of(links)).take(np.arange(links.height))


@settings(max_examples=40)
@given(st.integers(0, 999), st.sampled_from([50, 300_000, 2**31 - 1]))
def test_packing_keeps_every_column_and_rounds_the_root_of_each_value(seed, width):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(40, size=30) * (rng.random(30) < 0.7)
    columns = np.concatenate([rng.choice(width, n, replace=False) for n in lengths])
    values = rng.normal(size=len(columns)) * rng.lognormal(0, 3, len(columns))
    links = Rows.of_lengths(lengths, columns, values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_links, "LINKS_A_SHARD", 100)
        found = unpacked(links)

    largest = np.zeros(30)
    np.maximum.at(largest, links.owners, np.abs(links.values))

    def roots(rows):
        return 127 * np.sign(rows.values) * np.sqrt(np.abs(rows.values) / largest[rows.owners])

    codes = dict(zip(found.pairs, roots(found), strict=True))
    assert len(codes) == len(found.pairs) == PackedLinks.of(links).links
    assert set(codes) <= set(links.pairs)
    np.testing.assert_allclose([codes.get(p, 0) for p in links.pairs], roots(links), atol=0.501)


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_broken_link_shows_in_its_scale(broken):
    links = Rows.of_lengths(np.array([3, 1]), np.arange(4), np.array([1, broken, 2, 1]))
    assert np.isfinite(PackedLinks.of(links).scales).tolist() == [False, True]


def test_a_total_that_passes_through_zero_is_counted_once_and_cleared():
    links = Rows.of_lengths(np.ones(4, int), np.zeros(4), np.array([1, -1, 0, 2]))
    history, totals = Rows.repeating(np.arange(4), np.ones(4), 2), np.zeros(1, np.float32)
    found = propose_linked(Tables(links), history, 5, totals)
    assert found.values.tolist() == score_linked(Tables(links), history, found, totals).tolist()
    assert found.values.tolist() == [2, 2]
    assert not totals.view(np.int32).any()


@pytest.mark.parametrize("name", ["item-knn", "ease", "next-item"])
def test_a_packed_model_answers_as_the_plain_table_of_its_rounded_links(name, monkeypatch):
    data, cls = from_frames(generate(3000, 200, 150).events).data, built_in(name)
    before = data.keeping(data.events.item < 120)
    rounded = unpacked(fit_model(cls, before, cls.Settings(), 0).fitted.links)
    monkeypatch.setattr(linked, "PACKED_FROM", 1)
    packed = fit_model(cls, before, cls.Settings(), 0)
    packed = replace(packed, fitted=restore(cls.Fitted, flatten(packed.fitted)))
    assert not len(packed.fitted.links.columns)
    plain = replace(packed, fitted=replace(packed.fitted, links=rounded, packed=PackedLinks()))
    later, items = data.keeping(data.events.item != 3), np.arange(data.n_items, dtype=np.int32)

    def answers(model):
        model = place(model, later, before.last_serial)
        users, history = Query(later.histories), later.histories.take(np.int32([1]))
        return (
            model.propose(users, 20),
            model.propose(Query.about(items), 20),
            model.score(users, Rows.repeating(items, items, len(users))),
            model.evidence(history, items),
            model.summary(),
        )

    np.testing.assert_equal(answers(packed), answers(plain))

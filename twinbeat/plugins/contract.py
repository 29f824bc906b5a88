"""What every model must do, ours and yours."""

import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl
import pytest

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.errors import NotFoundError
from twinbeat.core.rows import Rows
from twinbeat.core.state import flatten, restore
from twinbeat.data.dataset import Dataset
from twinbeat.data.kinds import Kind
from twinbeat.data.query import Query
from twinbeat.models.base import Scorer
from twinbeat.models.fitting import place
from twinbeat.pipeline import exports
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.in_memory import fit
from twinbeat.pipeline.registry import BLEND, PATHS, Choice, Registry
from twinbeat.pipeline.training.model_gate import measure_model
from twinbeat.pipeline.training.trials import fit_together
from twinbeat.plugins.contract_data import (
    END,
    EVENTS,
    ITEM,
    ITEMS,
    USER,
    digests,
    fitted,
    generated,
)
from twinbeat.ranking.answers import ListAnswer
from twinbeat.ranking.ensemble import Scorers
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.rules import Rules


class ModelContract:
    model: ClassVar[Choice]
    """Your class, or its path as `use` has it."""

    @pytest.fixture(params=["clicks", "ratings", "counts"])
    def kind(self, request: pytest.FixtureRequest) -> Kind:
        registry, kind = Registry.of([self.model], {}, 0), request.param
        if kind == "clicks" and "values" in registry.class_of(registry.use[0]).needs:
            pytest.skip("this model needs values")
        return kind  # type: ignore[no-any-return]

    def test_passes_its_gate_and_keeps_the_list_promises(self, kind: Kind) -> None:
        recommender, data = fitted(self.model, kind), from_frames(EVENTS, ITEMS, kind).data
        measures = measure_model(recommender.list_model(None), data, 0)
        assert measures["non_finite_parameters"] == measures["non_finite_scores"] == 0
        assert measures["distinct_scores"] > 2

        taken = set(EVENTS.filter(user=USER)["item"])
        for ask, barred in (
            (partial(recommender.recommend, USER), taken),
            (partial(recommender.similar, ITEM), {ITEM}),
        ):
            everything = ask(1000)
            assert sorted(_listed(everything)) == sorted(set(ITEMS["item"]) - barred)
            assert all(np.isfinite(r["score"]) and r["source"] for r in everything["results"])
            for k in (5, 10, 30):
                assert ask(k)["results"] == everything["results"][:k]

    def test_score_agrees_with_propose(self, kind: Kind) -> None:
        recommender = fitted(self.model, kind)
        model = recommender.list_model(None)
        for query in _queries(recommender):
            proposed = model.propose(query, 20)
            np.testing.assert_allclose(model.score(query, proposed), proposed.values, 1e-4, 1e-5)

    def test_it_answers_every_form_of_the_question(self) -> None:
        recommender = fitted(self.model)
        for query in _queries(recommender):
            lists, excluded = (
                recommender.rank(recommender.list_model(None), query, 10).rows,
                query.excluded(),
            )
            assert (lists.lengths == 10).all()
            assert not np.isin(lists.pairs, excluded.pairs).any()

    def test_a_batch_gives_what_single_questions_give(self) -> None:
        recommender = fitted(self.model)
        table = pl.concat(exports.for_you(recommender, 5))
        for user in table["user"].unique(maintain_order=True).head(10):
            alone = _listed(recommender.recommend(user, 5))
            assert table.filter(user=user)["item"].to_list() == alone

    def test_an_unknown_user_is_never_row_zero(self) -> None:
        events = EVENTS.with_columns(user=100 + pl.col("user").rank("dense") % 10)
        recommender = fit(self.model, events, ITEMS, "ratings")
        answer = recommender.recommend(0)
        assert {result["source"] for result in answer["results"]} == {"popular"}
        assert _listed(answer) == _listed(fit("popular", events, ITEMS, "ratings").recommend(0))
        assert (
            recommender.recommend(100)
            == recommender.recommend("100")
            == recommender.recommend(100.0)
        )

    def test_an_unknown_item_is_not_found(self) -> None:
        with pytest.raises(NotFoundError, match="'ad-0' not found"):
            fitted(self.model).similar("ad-0")

    @pytest.mark.parametrize("values", [[4], [3, 3, 3], [0, 0, 0]])
    def test_users_without_spread_get_finite_scores_and_keep_their_exclusions(
        self, values: list[int]
    ) -> None:
        flat = EVENTS.unique("item", maintain_order=True).head(len(values))
        flat = flat.with_columns(user=pl.lit("flat"), value=pl.Series(values))
        recommender = fit(self.model, pl.concat([EVENTS, flat]), ITEMS, "ratings")
        answer = recommender.recommend("flat", 1000)
        assert set(_listed(answer)) == set(ITEMS["item"]) - set(flat["item"])
        assert np.isfinite([result["score"] for result in answer["results"]]).all()
        if recommender.list_model(None).predicts_values:
            assert np.isfinite(recommender.predict("flat", ITEM)["value"])

    def test_five_items_give_four_neighbours(self) -> None:
        five = ITEMS.filter(pl.col("item").is_in(EVENTS["item"].unique().sort().head(5).implode()))
        events = EVENTS.join(five, "item", "semi").with_columns(value=4)
        first, *others = five["item"]
        answer = fit(self.model, events, five, "ratings").similar(first, 10)
        assert sorted(_listed(answer)) == sorted(others)

    def test_given_candidates_are_each_listed_once(self) -> None:
        recommender, candidates = fitted(self.model), np.array([17, 90, 151], np.int32)
        query = replace(Query.about(np.array([3], np.int32)), candidates=candidates)
        lists = recommender.rank(recommender.list_model(None), query, 10)
        assert sorted(lists.rows.columns) == [17, 90, 151]

    def test_pages_and_exclusions_follow_the_one_list(self) -> None:
        recommender = fitted(self.model)
        for ask in partial(recommender.recommend, USER), partial(recommender.similar, ITEM):
            pages = [result for offset in (0, 10, 20) for result in ask(offset=offset)["results"]]
            assert pages == ask(30)["results"]
            five = _listed(ask(5))
            assert len(set(_listed(ask(exclude=[*five, "unknown"]))) - set(five)) == 10

    def test_stored_state_gives_the_same_lists(self, tmp_path: Path) -> None:
        recommender = fitted(self.model)
        model = recommender.list_model(None)
        write_bundle(tmp_path / "fitted", flatten(model.fitted))
        write_bundle(tmp_path / "placed", flatten(model.placed))
        stored = type(model)(
            model.Settings.model_validate(model.settings.model_dump(mode="json")),
            model.kind,
            restore(model.Fitted, map_bundle(tmp_path / "fitted")),
            restore(model.Placed, map_bundle(tmp_path / "placed")),
        )
        reopened = replace(
            recommender, models=Scorers.of({**recommender.models, model.name: stored})
        )
        assert reopened.similar(ITEM, 20) == recommender.similar(ITEM, 20)
        assert reopened.recommend(USER, 20) == recommender.recommend(USER, 20)

    def test_the_same_seed_gives_the_same_fit(self) -> None:
        once, again = fitted(self.model), fit(self.model, EVENTS, ITEMS, "ratings")
        assert digests(once.list_model(None).fitted) == digests(again.list_model(None).fitted)

    @pytest.mark.parametrize("count", [0, 1, 100])
    def test_new_arrivals_are_placed_without_touching_the_fit(self, count: int) -> None:
        before = from_frames(EVENTS, ITEMS, "ratings").data
        model = self._fit_on(before)
        frozen = digests(model.fitted)
        ids = pl.Series([f"aa-{number}" for number in range(count)], dtype=pl.String)
        new_items = ITEMS.head(count).with_columns(item=ids, category=pl.lit("never seen"))
        new_events = EVENTS.tail(count).with_columns(
            item=ids, user=pl.lit("newcomer"), time=pl.col("time") + pl.duration(days=400)
        )
        events, items = pl.concat([EVENTS, new_events]), pl.concat([ITEMS, new_items])
        after = from_frames(events, items, "ratings").data

        model = place(model, after, before.last_serial)

        assert digests(model.fitted) == frozen
        everything = np.arange(after.n_items, dtype=np.int32)
        newest_user = after.histories.take(np.array([after.n_users - 1]))
        for query in (Query.about(everything[-3:]), Query(newest_user)):
            assert np.isfinite(model.propose(query, 50).values).all()
            candidates = Rows.repeating(everything, everything, len(query))
            assert not np.isinf(model.score(query, candidates)).any()

    def test_events_after_the_cut_off_change_nothing(self) -> None:
        cutoff = EVENTS["time"][3000]
        later = pl.col("time") > cutoff
        changed = EVENTS.with_columns(
            item=pl.when(later).then("other-" + pl.col("item")).otherwise("item"),
            user=pl.when(later).then("other-" + pl.col("user")).otherwise("user"),
        )
        seconds = cutoff.replace(tzinfo=END.tzinfo).timestamp()
        past, same_past = (
            from_frames(events, ITEMS, "ratings").data.until(seconds)
            for events in (EVENTS, changed)
        )
        one, other = self._fit_on(past), self._fit_on(same_past)
        items = np.arange(200, dtype=np.int32)
        candidates = Rows.repeating(items, items, 20)
        for query in (Query(past.histories.take(np.arange(20))), Query.about(items[:20])):
            np.testing.assert_allclose(
                one.score(query, candidates), other.score(query, candidates), 1e-5, 1e-6
            )

    def test_many_users_by_many_items_need_no_dense_array(self) -> None:
        events, items = generated(events=60_000, users=150_000, items=10_000)
        events = events.with_columns(value=pl.int_range(pl.len()) % 5)
        data = replace(from_frames(events, items, "ratings").data, n_users=150_000)
        tracemalloc.start()
        try:
            self._fit_on(data).propose(Query(data.histories.take(np.arange(exports.BATCH))), 150)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 150_000 * 10_000 / 2

    def _fit_on(self, data: Dataset) -> Scorer:
        registry = Registry.of(PATHS if self.model == BLEND else [self.model], {}, 0)
        return fit_together(data, registry, registry.use, Rules())[registry.use[0]]


def _listed(answer: ListAnswer) -> list[str]:
    return [result["item"] for result in answer["results"]]


def _queries(recommender: Recommender) -> list[Query]:
    """For you, similar, a cart, and a user who is looking at something."""
    users = recommender.lookups.histories.take(np.array([0, 1, 2, 3, -1]))
    items = np.arange(0, 200, 20, dtype=np.int32)
    return [
        Query(users),
        Query.about(items),
        Query(viewing=items.reshape(-1, 2)),
        Query(users, items.reshape(-1, 2)),
    ]

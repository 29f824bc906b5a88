"""Green means good: a problem shows everywhere until it is resolved, and harms nothing else."""

import shutil
import sys

import pytest
from prefect.client.schemas.filters import LogFilter

import twinbeat
from tests.flows.test_monitoring import run_and_story
from tests.serving.conftest import running
from tests.support import END, command, eventually
from twinbeat.core.errors import DamagedError, GateError
from twinbeat.demo.marketplace import generate
from twinbeat.flows import beats, refresh, retrain, rollback
from twinbeat.flows.connection import flush
from twinbeat.models.c5.c5 import C5
from twinbeat.pipeline.problems import standing_problems
from twinbeat.pipeline.releases import active, draft


def standing(shop):
    assert shop.status().problems == standing_problems(shop)
    return [problem.key for problem in standing_problems(shop)]


def log_of(prefect, run):
    flush()
    logs = eventually(lambda: prefect.read_logs(LogFilter(flow_run_id={"any_": [run.id]})))
    return "\n".join(log.message for log in logs)


def test_a_refused_file_shows_everywhere_until_it_is_removed(trained, prefect):
    trained.add_events("bad", [("user-1", "ad-1"), ("user-2", "")] * 100)
    cause = "100 of 200 rows have no item"
    assert not refresh(trained.root).published
    [problem] = standing_problems(trained)
    assert (problem.key, problem.reason[: len(cause)]) == (("events", "events/bad.csv"), cause)

    trained.add_events("good", [("user-1", "ad-2")])
    run, story = run_and_story(prefect, refresh(trained.root, return_state=True))
    assert (run.state.is_failed(), run.state.name) == (True, "NeedsAttention")
    assert story.startswith("1 problem needs attention. This run: Stored 1 new row. Release 0")
    when = f"{problem.since:%Y-%m-%d %H:%M:%S}"
    check = command("status", "--check", "-w", trained.root, fails=True)
    for text in (run.state.message, story, log_of(prefect, run), check.stdout, check.stderr):
        assert cause in text and "events" in text and when in text
    with running(trained) as client:
        assert client.get("/health").json()["status"] == "needs attention"
        metrics = client.get("/metrics").text
        assert "twinbeat_problems 1.0" in metrics and f'gate="events",reason="{cause}' in metrics

        (trained.root / "events/bad.csv").unlink()
        run, story = run_and_story(prefect, refresh(trained.root, return_state=True))
        assert (run.state.name, run.state.message) == ("Completed", "Release 00000002 stays live.")
        assert run.state.message in log_of(prefect, run)
        assert client.get("/health").json() == {"status": "ok", "release": "00000002"}
    assert standing(trained) == []


def test_a_skipped_file_and_a_misspelt_type_are_problems(trained):
    (trained.root / "events/july.csv.7z").write_bytes(b"7z\xbc\xaf")
    trained.configure(top='consumed = ["purchase"]')
    refresh(trained.root)
    assert sorted(standing(trained)) == [
        ("settings", "event types"),
        ("sources", "events/july.csv.7z"),
    ]


@pytest.mark.parametrize(("gate", "measure"), [("promotion", "collapse"), ("release", "repeats")])
def test_refused_models_are_a_problem_until_each_goes_live(trained, gate, measure):
    before = trained.status().models
    trained.expect(gate, measure, min_value=1)
    with pytest.raises(GateError):
        retrain(trained.root, ["c5", "popular"])
    shutil.rmtree(trained.expectations)
    assert refresh(trained.root).models == before
    retrain(trained.root, ["popular"])
    assert standing(trained) == [(gate, "c5, popular")]
    retrain(trained.root, ["c5"])
    assert standing(trained) == []


def test_a_refused_snapshot_stands_through_a_refresh_with_nothing_new(trained):
    refresh(trained.root)
    trained.expect("snapshot", "events", min_value=100_000)
    for beat in (retrain, refresh):
        with pytest.raises(GateError, match="The snapshot gate refused"):
            beat(trained.root)
        assert standing(trained) == [("snapshot", "the stored data")]
    shutil.rmtree(trained.expectations)
    assert not refresh(trained.root).published
    assert standing(trained) == []


def test_models_that_pass_promotion_and_do_not_go_live_are_told_as_such(trained, prefect):
    trained.expect("promotion", "collapse", min_value=1)
    with pytest.raises(GateError):
        retrain(trained.root, ["popular"])
    shutil.rmtree(trained.expectations)
    trained.expect("release", "repeats", min_value=1)
    _, story = run_and_story(prefect, retrain(trained.root, ["popular"], return_state=True))
    page = trained.evaluation_report.read_text()
    opening = page.partition("</h1>\n")[2].partition("</p>")[0]
    assert opening.startswith("<p>The new models did not go live")
    assert "The release gate refused" in opening
    for told in (page, story):
        assert "they are not live" in told and "accepted" not in told
    assert standing(trained) == [("promotion", "popular"), ("release", "popular")]


def test_one_models_exception_leaves_the_others_to_go_live(trained, monkeypatch):
    before = trained.status().models
    with monkeypatch.context() as patch:
        patch.setattr(C5, "fit", lambda *_: 1 / 0)
        summary = retrain(trained.root)
    assert "ZeroDivisionError" in summary.left_out["c5"]
    assert [name for name in before if summary.models[name] == before[name]] == ["c5"]
    assert standing(trained) == [("model", "c5")]
    settings = trained.settings_file.read_text()
    trained.settings_file.write_text(settings.replace('"c5", ', "", 1))
    retrain(trained.root)
    assert standing(trained) == []


def test_without_openmp_the_other_models_are_published(trained, monkeypatch):
    class NoOpenMp:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("libgomp.so.1: cannot open shared object file")

    more = generate(events=8_000, users=600, items=200, end=END).events  # Enough to grow trees.
    trained.write("events/more.csv", more)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "meta_path", [NoOpenMp(), *sys.meta_path])
    summary = retrain(trained.root, ["blend", "popular"])
    assert (summary.published, summary.fitted) == (True, ["popular"])
    assert "install libgomp1" in summary.left_out["blend"]


def test_a_model_that_does_not_suit_the_data_is_no_problem(trained):
    assert "svd" in retrain(trained.root, ["svd", "popular"]).left_out
    assert standing(trained) == []


def test_a_failed_retrain_stands_through_refreshes_and_promotes_nothing(trained, monkeypatch):
    before = trained.status().models
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(draft, "move_folder", lambda *_: 1 / 0)
        retrain(trained.root, ["popular"])
    assert refresh(trained.root).models == before
    assert standing(trained) == [("run", "retrain")]
    assert "stopped before it could publish them" in trained.evaluation_report.read_text()
    retrain(trained.root, ["popular"])
    assert standing(trained) == []


def test_a_refused_retrain_does_not_undo_one_that_overlapped_it(trained, monkeypatch):
    first, bring_up_to_date, good = trained.status().models, beats._bring_up_to_date, []

    def overtaken(*arguments, **options):
        monkeypatch.setattr(beats, "_bring_up_to_date", bring_up_to_date)
        good.append(retrain(trained.root, ["popular"]).models)
        trained.expect("release", "repeats", min_value=1)
        return bring_up_to_date(*arguments, **options)

    monkeypatch.setattr(beats, "_bring_up_to_date", overtaken)
    with pytest.raises(GateError):
        retrain(trained.root, ["c5"])
    shutil.rmtree(trained.expectations)
    assert refresh(trained.root).models == good[0]
    assert good[0]["c5"] == first["c5"] and good[0]["popular"] != first["popular"]
    assert rollback(trained.root).models == first


def test_only_the_run_that_promoted_models_can_undo_that(trained):
    first, live = trained.status().models, twinbeat.open(trained.root)
    lists = live.recommend("user-1")["results"]
    state = retrain(trained.root, ["c5"], return_state=True)
    assert not draft.undo_promotion(trained, "another run")
    assert draft.undo_promotion(trained, str(state.state_details.flow_run_id))
    assert live.recommend("user-1") == {
        "release": "00000003",
        "model": "item-knn",
        "results": lists,
    }
    assert trained.status().models == refresh(trained.root).models == first


@pytest.mark.parametrize("content", ["", "{}", "null", '{"format": 1, "models": 3}'])
def test_a_damaged_record_of_models_falls_back_on_the_live_release(trained_once, tmp_path, content):
    shop = trained_once.copy(tmp_path / "shop")
    before = active.read_active(shop).models
    (shop.models / "active.json").write_text(content)
    assert active.read_active(shop).models == before


def test_emptied_records_stop_nothing(trained):
    refresh(trained.root)
    before = trained.status().models
    for name in ("models/active", "problems", "last-snapshot", "releases/confirmed"):
        (trained.state / f"{name}.json").write_text("")
    trained.add_events("today", [("user-1", "ad-2")])
    assert refresh(trained.root).models == trained.status().models == before


@pytest.mark.parametrize("damage", ["header", "blocks", "cut"])
def test_a_damaged_warehouse_names_its_remedy(trained_once, tmp_path, damage):
    shop = trained_once.copy(tmp_path / "shop")
    content = shop.warehouse.read_bytes()
    kept = {"header": 0, "blocks": 300_000, "cut": len(content) // 2}[damage]
    shop.warehouse.write_bytes(content[:kept] + b"x" * (len(content) - kept) * (damage != "cut"))
    with pytest.raises(DamagedError, match=r"restore \.twinbeat from a backup"):
        shop.status()
    assert twinbeat.open(shop.root).recommend("user-1")["results"]


def test_a_failed_beat_opens_with_its_cause_and_names_the_other_problems(trained):
    trained.add_events("bad", [("user-1", "")] * 200)
    trained.expect("release", "eligible_items", min_value=10_000)
    state = retrain(trained.root, return_state=True)
    assert state.is_failed()
    assert state.message.startswith("The retrain failed. The items that can be listed number 200.")
    assert "1 problem needs attention. [events, since " in state.message

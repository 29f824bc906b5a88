"""After any run of posts, a server agrees with the next refresh on eligibility and histories."""

import json
import random
import time
from datetime import UTC, datetime

import pytest

from tests.meaning import beats
from tests.support import listed
from tests.warehouse.shop import CATALOGUE, Shop
from twinbeat.pipeline.releases.live import open_live
from twinbeat.serving.live_state import Live
from twinbeat.warehouse.inbox.batches import event_batch, item_batch

NOW, DAY = int(time.time()), 86_400
USERS, ITEMS = ["a", "b", "c", "newcomer"], [*"pqrstuvw", "NULL", "blocked", "new-1", "new-2"]
TYPES = ["view", "View", "purchase", "purchase", "return", "impression", None]
COLUMNS = {"path": "log.csv", "user": "user", "item": "item", "value": "value", "type": "type"}
TIMED = COLUMNS | {"time": "time", "event_id": "event_id"}
ITEMS_FILE = [CATALOGUE | {"created": "created"}]
SHOPS = {
    "clicks with a catalogue": (TIMED, {"items": ITEMS_FILE}),
    "counts with an age limit": (TIMED, {"kind": "counts", "lists": {"max_age_days": 25}}),
    "ratings with both": (
        TIMED,
        {
            "kind": "ratings",
            "items": ITEMS_FILE,
            "lists": {"max_age_days": 25, "uncatalogued": True},
        },
    ),
    "untimed counts": (COLUMNS, {"kind": "counts", "lists": {"block": ["blocked"]}}),
    "untimed ratings": (COLUMNS, {"kind": "ratings", "consumed": ["purchase", "impression"]}),
    "ordered clicks": (COLUMNS | {"ordered": True}, {"lists": {"repeats": True}}),
}


def days_ago(days):
    return datetime.fromtimestamp(NOW - days * DAY, UTC).isoformat()


def random_event(rng, users, items, days):
    return {
        "user": rng.choice(users),
        "item": rng.choice(items),
        "time": days_ago(rng.choice(days)),
        "value": rng.randint(1, 5),
        "type": rng.choice(TYPES),
        "event_id": rng.choice([None, None, f"id-{rng.random()}"]),
    }


def state(recommender):
    lookups = recommender.lookups
    # The release has no position for an item that can neither be listed nor asked about.
    known = {item for item in ITEMS if item not in ("new-1", "new-2")}
    known |= set(listed(recommender.recommend(k=100)))
    found = {"eligible": sorted(listed(recommender.recommend(k=100)))}
    for user in USERS:
        history = lookups.history_of(user)
        items = map(lookups.items.__getitem__, history.cells.columns)
        entries = zip(items, history.cells.values.round(4), history.consumed, strict=True)
        entries = [entry for entry in entries if entry[0] in known]
        found[user] = entries if history.ordered else sorted(entries)
        found[user, "list"] = sorted(listed(recommender.recommend(user, 100)))
    return found


@pytest.mark.parametrize("name", SHOPS)
def test_a_server_agrees_with_the_next_refresh(tmp_path, name):
    rng, (source, settings) = random.Random(name), SHOPS[name]
    shop = Shop(tmp_path, source, **settings)
    sent = [random_event(rng, USERS[:3], ITEMS[:8], range(20)) for _ in range(30)]
    sent += [
        random_event(rng, ["filler"], [item], [1]) | {"type": "purchase"} for item in ITEMS[:10]
    ]
    lines = (",".join(str(cell or "") for cell in event.values()) for event in sent)
    shop.write("log.csv", ",".join(sent[0]), *lines)
    shop.write(
        "items/a.csv", "i,title,created", *(f"{item},," for item in "pqrs"), f"t,,{days_ago(40)}"
    )
    beats.retrain(shop, "popular")

    for _ in range(8):
        with Live(shop.workspace) as live:
            for _ in range(rng.randint(1, 8)):
                post(rng, shop, live, sent)
            served = state(live.current())
        beats.refresh(shop)
        assert served == state(open_live(shop.workspace))


def post(rng, shop, live, sent):
    settings, luck = shop.workspace.settings, rng.random()
    if luck < 0.1:
        live.withdraw([rng.choice(ITEMS[:8])])
    elif luck < 0.3:
        item = {"item": rng.choice(ITEMS[:8] + ITEMS[9:])}
        item |= {
            date: days_ago(rng.choice([-5, 5, 50]))
            for date in ("created", "expires")
            if rng.random() < 0.3
        }
        live.post(item_batch(json.dumps([item]).encode(), settings, shop.root))
    else:
        fresh = [random_event(rng, USERS, ITEMS, [0, 0, 3, 10, 30]) for _ in range(3)]
        rows = [rng.choice(sent) if rng.random() < 0.3 else event for event in fresh]
        live.post(event_batch(json.dumps(rows).encode(), settings, str(rng.random())))
        sent += rows

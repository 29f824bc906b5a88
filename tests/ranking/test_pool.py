from itertools import zip_longest

import numpy as np

from tests.ranking.test_lists import Table, table_of
from twinbeat.data.query import Query
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.pool import pool
from twinbeat.ranking.shortlist import shortlist

ITEMS = 200


def test_members_take_turns_and_the_first_to_name_an_item_is_credited():
    rng, positions = np.random.default_rng(0), np.arange(ITEMS, dtype=np.int32)
    members = [Table(None, "clicks", table_of(rng, ITEMS, 50, mute)) for mute in (0.8, 0, 1, 0.5)]
    inventory = Inventory.of(rng.random(ITEMS) < 0.9, positions, np.ones(ITEMS, np.float32))
    query = Query.about(positions[:4])
    asked = query, query.excluded(), inventory
    lists = [shortlist(member, *asked, 40 if n else 100) for n, member in enumerate(members)]

    pooled = pool(members, *asked, 100)

    for row in range(len(query)):
        credits = {}
        for turn in zip_longest(*(own.columns[own.span(row)].tolist() for own in lists)):
            for member, item in enumerate(turn):
                credits.setdefault(item, member)
        del credits[None]
        assert pooled.columns[pooled.span(row)].tolist() == list(credits)
        assert pooled.values[pooled.span(row)].tolist() == list(credits.values())

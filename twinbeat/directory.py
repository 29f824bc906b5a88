"""All that answering needs besides the models: ids, titles, histories and the shelf."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from twinbeat.ids import IdMap, Texts
from twinbeat.query import Histories
from twinbeat.ranking.shelf import Shelf
from twinbeat.rows import Arrays, Floats, Mask, Rows

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.dataset import Dataset


@dataclass(frozen=True)
class Directory:
    users: IdMap
    items: IdMap
    titles: Texts
    histories: Histories
    shelf: Shelf

    @staticmethod
    def of(
        data: Dataset, users: pl.Series, items: pl.Series, eligible: Mask, popularity: Floats
    ) -> Directory:
        item_map = IdMap.of(items)
        titles = Texts.of(data.catalogue.column("title", data.n_items))
        shelf = Shelf.of(eligible, item_map.by_text, popularity)
        return Directory(IdMap.of(users), item_map, titles, data.histories, shelf)

    @staticmethod
    def unpack(arrays: Arrays) -> Directory:
        cells = Rows.unpack(arrays, "history")
        users = np.arange(cells.height, dtype=np.int32)
        return Directory(
            users=IdMap.unpack(arrays, "users"),
            items=IdMap.unpack(arrays, "items"),
            titles=Texts.unpack(arrays, "titles"),
            histories=Histories(users, cells, arrays["history_ages"], arrays["history_consumed"]),
            shelf=Shelf.unpack(arrays),
        )

    def pack(self) -> Arrays:
        return {
            **self.users.pack("users"),
            **self.items.pack("items"),
            **self.titles.pack("titles"),
            **self.histories.cells.pack("history"),
            "history_ages": self.histories.ages,
            "history_consumed": self.histories.consumed,
            **self.shelf.pack(),
        }

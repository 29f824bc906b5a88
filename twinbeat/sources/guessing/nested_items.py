"""Which list in a record holds the items."""

from collections.abc import Collection

from twinbeat.sources.guessing.spellings import spellings
from twinbeat.sources.nested import exploded, shape_of, with_all_fields
from twinbeat.sources.source_settings import Column
from twinbeat.sources.table import FileTable, fold, places_of


def flattened(table: FileTable, item: Column | None, item_names: Collection[str]) -> FileTable:
    """With every field as a column, and a row for each element of the list that holds the item.

    `item` is the user's choice. Without one, a column with one of the `item_names` is looked for.
    """
    table = with_all_fields(table)
    return _down_to_item(table, item, item_names, 0) or table


def _down_to_item(
    table: FileTable, item: Column | None, item_names: Collection[str], start: int
) -> FileTable | None:
    """None if the columns from `start` on do not lead to an item."""
    shapes = {place: shape_of(table, place) for place in range(start, len(table.names))}
    if any(_is_item(table, at, item, item_names) for at in shapes if shapes[at] is None):
        return table
    for place in (place for place, shape in shapes.items() if shape == "list"):
        inner = with_all_fields(exploded(table, place))
        name = table.names[place]
        if shape_of(inner, place) is None:
            is_named = item is None and fold(name).removesuffix("s") in item_names
            if is_named or _is_item(table, place, item, item_names):
                return inner
        else:
            inside = None if _is_item(table, place, item, ()) else item
            if found := _down_to_item(inner, inside, item_names, len(table.names)):
                return found
            if inside != item:
                return inner
    return None


def _is_item(
    table: FileTable, place: int, item: Column | None, item_names: Collection[str]
) -> bool:
    own = spellings(table.names[place])
    if item is None:
        return any(name in item_names for name in own)
    column = int(item) if str(item).isdecimal() else item
    return place in places_of(column, table.names) or fold(str(item)) in own

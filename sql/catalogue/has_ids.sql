-- An item that was only ever withdrawn with DELETE has a version too, but was never in the catalogue.
SELECT id FROM ids
WHERE side = 'item' AND list_contains($ids::TEXT[], id) AND (
    position IN (SELECT item FROM listings) OR position IN (SELECT item FROM item_versions WHERE listed)
)

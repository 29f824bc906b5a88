-- An item that was only ever withdrawn with DELETE has a version too, but was never in the catalogue.
SELECT DISTINCT id
FROM (SELECT item FROM listings UNION ALL SELECT item FROM item_versions WHERE listed)
JOIN ids ON position = item
WHERE side = 'item' AND id IN (SELECT id FROM wanted)

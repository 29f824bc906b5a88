SELECT item, valid_from, listed, title, created, expires FROM item_versions
WHERE version > $after
ORDER BY version

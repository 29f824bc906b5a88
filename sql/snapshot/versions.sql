SELECT item, valid_from, listed, title, created, expires FROM item_versions ORDER BY version

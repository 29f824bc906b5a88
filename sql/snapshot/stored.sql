SELECT (SELECT count(*) FROM events) AS events, (SELECT count(*) FROM item_versions) AS versions

-- A new version for each item that posts and listings no longer describe as its current one does.
INSERT INTO item_versions BY NAME
WITH wanted AS (
    SELECT item, listed, title, created, expires, attributes FROM posted_items
    UNION ALL
    FROM filed_items ANTI JOIN posted_items USING (item)
    UNION ALL
    SELECT * REPLACE (false AS listed)
    FROM current_items ANTI JOIN listings USING (item) ANTI JOIN posted_items USING (item)
    WHERE $withdraw
)
SELECT
    (SELECT count(*) FROM item_versions) + row_number() OVER (ORDER BY item) AS version,
    (SELECT coalesce(epoch_us(max(time)) / 1e6, '-infinity'::DOUBLE) FROM events) AS valid_from,
    *
FROM (FROM wanted EXCEPT FROM current_items)
RETURNING item

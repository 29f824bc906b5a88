-- A new version for each item that the listings no longer describe as its current version does.
-- Within a source the last file by path wins. Several sources each add their own columns.
INSERT INTO item_versions BY NAME
WITH winners AS (
    SELECT listings.*, source
    FROM listings JOIN files USING (file)
    QUALIFY row_number() OVER (PARTITION BY source, item ORDER BY path DESC) = 1
),
wanted AS (
    SELECT
        item,
        bool_and(listed) AS listed,
        arg_max(title, source) AS title,
        arg_max(created, source) AS created,
        arg_max(expires, source) AS expires,
        list_reduce(
            list(attributes ORDER BY source), lambda merged, more: json_merge_patch(merged, more)::TEXT
        ) AS attributes
    FROM winners
    GROUP BY item
    UNION ALL
    SELECT * REPLACE (false AS listed) FROM current_items ANTI JOIN listings USING (item)
    WHERE $withdraw
)
SELECT
    (SELECT count(*) FROM item_versions) + row_number() OVER (ORDER BY item) AS version,
    (SELECT coalesce(epoch_us(max(time)) / 1e6, '-infinity'::DOUBLE) FROM events) AS valid_from,
    *
FROM (FROM wanted EXCEPT FROM current_items)
RETURNING item

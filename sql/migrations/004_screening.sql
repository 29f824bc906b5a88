-- Files that were refused only for what their source would lose. `source_state` stands for the
-- source's files at that time: when they change, the refusal may no longer hold.
CREATE TABLE losses (file INTEGER NOT NULL, source_state TEXT NOT NULL);

-- For each accepted file of events, its unfiltered rows by type, and how many had a blank item.
CREATE TABLE blank_items (file INTEGER NOT NULL, type TEXT, rows BIGINT NOT NULL, blank BIGINT NOT NULL);
INSERT INTO blank_items
SELECT file, type, count(*), 0 FROM events JOIN readings USING (reading) WHERE file >= 0 GROUP BY ALL
UNION ALL
SELECT file, NULL, count(*), count(*)
FROM quarantine JOIN files USING (file)
WHERE role = 'events' AND reason = 'missing_id'
GROUP BY file;

-- The digests of the requests that came with an idempotency key.
CREATE TABLE request_keys (key TEXT NOT NULL);

-- `deleted`: withdrawn with DELETE, and not by `keep`. `left_files`: its row has gone from the files.
CREATE OR REPLACE TABLE posted_items AS
SELECT *, NOT listed AS deleted, filed IS NULL AS left_files FROM posted_items;

-- As before, but a blank cell in one source no longer erases another's. Patching '{}' drops nulls.
CREATE OR REPLACE VIEW filed_items AS
WITH winners AS (
    SELECT listings.*, source
    FROM listings JOIN files USING (file)
    QUALIFY row_number() OVER (PARTITION BY source, item ORDER BY path DESC) = 1
)
SELECT
    item,
    bool_and(listed) AS listed,
    arg_max(title, source) AS title,
    arg_max(created, source) AS created,
    arg_max(expires, source) AS expires,
    list_reduce(
        list(attributes ORDER BY source),
        lambda merged, more: json_merge_patch(merged, json_merge_patch('{}', more))::TEXT
    ) AS attributes
FROM winners
GROUP BY item;

-- Catalogues are read again, so that the rows of one item are merged.
UPDATE files SET reopened = true WHERE role = 'items' AND refused IS NULL AND NOT dropped;

-- The last segment of the inbox that was taken in. Its readings have the file -1.
CREATE TABLE inbox (segment BIGINT NOT NULL);
INSERT INTO inbox VALUES (0);

ALTER TABLE events ADD COLUMN posted_at DOUBLE;

-- Within a source the last file by path wins. Several sources each add their own columns.
CREATE VIEW filed_items AS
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
        list(attributes ORDER BY source), lambda merged, more: json_merge_patch(merged, more)::TEXT
    ) AS attributes
FROM winners
GROUP BY item;

CREATE VIEW filed_digests AS SELECT item, md5(to_json(filed_items)) AS filed FROM filed_items;

-- Posted and withdrawn items. They overrule the files while those say what they said: `filed`.
CREATE TABLE posted_items (
    item INTEGER NOT NULL,
    listed BOOLEAN NOT NULL,
    title TEXT,
    created DOUBLE,
    expires DOUBLE,
    attributes TEXT NOT NULL,
    posted_at DOUBLE NOT NULL,
    filed TEXT
);

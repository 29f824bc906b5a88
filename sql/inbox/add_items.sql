-- An item that is only withdrawn keeps the description that it has.
MERGE INTO posted_items
USING (
    SELECT
        item,
        incoming.listed,
        if(incoming.attributes IS NULL, stored.title, incoming.title) AS title,
        if(incoming.attributes IS NULL, stored.created, incoming.created) AS created,
        if(incoming.attributes IS NULL, stored.expires, incoming.expires) AS expires,
        coalesce(incoming.attributes, stored.attributes, '{}') AS attributes,
        incoming.posted_at,
        present.filed,
        incoming.deleted,
        -- With no earlier post, only a file can have given the item its stored version.
        present.filed IS NULL AND coalesce(earlier.left_files, stored.item IS NOT NULL) AS left_files
    FROM incoming
    LEFT JOIN current_items AS stored USING (item)
    LEFT JOIN filed_digests AS present USING (item)
    LEFT JOIN posted_items AS earlier USING (item)
) AS posted USING (item)
WHEN MATCHED THEN UPDATE
WHEN NOT MATCHED THEN INSERT

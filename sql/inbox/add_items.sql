-- An item that is only withdrawn keeps the description that it has.
INSERT INTO posted_items BY NAME
SELECT
    item,
    incoming.listed,
    if(incoming.attributes IS NULL, stored.title, incoming.title) AS title,
    if(incoming.attributes IS NULL, stored.created, incoming.created) AS created,
    if(incoming.attributes IS NULL, stored.expires, incoming.expires) AS expires,
    coalesce(incoming.attributes, stored.attributes, '{}') AS attributes,
    posted_at,
    filed
FROM incoming LEFT JOIN current_items AS stored USING (item) LEFT JOIN filed_digests USING (item)

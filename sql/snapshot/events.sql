-- Posts, and rows from before placeholders were quarantined, may have one for an item.
SELECT
    "user",
    item,
    epoch_us(time) / 1e6 AS time,
    value,
    session,
    type,
    if(time IS NULL AND posted_at IS NULL, NULL, event_id) AS event_id,
    serial,
    reading
FROM events
WHERE item NOT IN (
    SELECT position FROM ids WHERE side = 'item' AND list_contains($placeholders::TEXT[], id)
)

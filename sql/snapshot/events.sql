-- An item called NULL or the like is a missing id, unless the catalogue has it.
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
    SELECT position FROM ids ANTI JOIN item_versions ON item = position
    WHERE side = 'item' AND list_contains($placeholders::TEXT[], id)
)

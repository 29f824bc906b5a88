-- The events after a serial, or a sample of one in `step`. An anonymous visit is a negative visitor.
-- Posts, and rows from before placeholders were quarantined, may have one for an item.
SELECT
    if("user" >= 0, "user", -1 - (md5_number_lower(session) >> 1)::BIGINT) AS visitor,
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
WHERE serial > $after AND serial % $step = 0 AND NOT list_contains($missing::INTEGER[], item)

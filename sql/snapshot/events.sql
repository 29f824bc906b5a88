-- The events after a serial, each with its partition. The first partitions hold anonymous visits, by
-- a hash of their session, and the others hold ranges of users.
-- Posts, and rows from before placeholders were quarantined, may have one for an item.
SELECT
    if("user" >= 0, "user", -1 - (md5_number_lower(session) >> 1)::BIGINT) AS visitor,
    CASE
        WHEN "user" >= 0 THEN $visit_parts + "user" // $users_a_part
        ELSE $visit_parts - 1 - (-1 - visitor) // (9223372036854775807 // $visit_parts)
    END AS part,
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
WHERE serial > $after AND NOT list_contains($missing::INTEGER[], item)

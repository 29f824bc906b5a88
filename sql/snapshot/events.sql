-- The events after a serial, into a folder for each partition. The first partitions hold anonymous
-- visits, by a hash of their session, and the others hold ranges of users.
-- Posts, and rows from before placeholders were quarantined, may have one for an item.
COPY (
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
    WHERE serial > $after AND item NOT IN (SELECT item FROM missing)
) TO $folder (FORMAT parquet, PARTITION_BY part, COMPRESSION lz4)

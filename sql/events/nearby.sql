-- The events around a file's time range that it does not repeat exactly, of each lineage that has
-- one for the user and item of a new row. A day may have 25 hours.
WITH nearby AS (
    SELECT serial, reading, lineage, "user", item, session, type, event_id, time, value
    FROM events ANTI JOIN matched USING (serial) JOIN readings USING (reading)
    WHERE time >= $first::TIMESTAMPTZ - INTERVAL 25 HOUR
        AND time <= $last::TIMESTAMPTZ + INTERVAL 25 HOUR
        AND NOT list_contains($adjoining::INTEGER[], lineage)
)
SELECT * REPLACE (time::TIMESTAMP AS time)
FROM nearby
WHERE lineage IN (SELECT lineage FROM nearby SEMI JOIN incoming USING ("user", item))

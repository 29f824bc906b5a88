-- The source's events that a file's rows may repeat by id. Not limited to the file's time range:
-- an event that is sent again may carry a later time.
SELECT
    serial, reading, readings.stored AS reading_events,
    "user", item, session, type, event_id, time::TIMESTAMP AS time, value
FROM events
ANTI JOIN matched USING (serial)
JOIN readings USING (reading)
WHERE time IS NOT NULL AND event_id IS NOT NULL
    AND file IN (SELECT file FROM files WHERE source = $source)
    AND (event_id IN (SELECT event_id FROM incoming) OR time BETWEEN $first AND $last)

-- A file whose rows were duplicates may hold an event that is about to be removed for another file.
-- Its times may be cut to the day. Between the files of a snapshot source, an event with an id may
-- also change its time as it moves.
UPDATE files SET reopened = true
WHERE file <> $file AND refused IS NULL AND file IN (
    SELECT file
    FROM latest_readings
    SEMI JOIN (SELECT time, event_id FROM events SEMI JOIN doomed USING (serial)) AS going
        ON going.time BETWEEN first_time - INTERVAL 1 DAY AND last_time + INTERVAL 1 DAY
        OR ($by_id AND going.event_id IS NOT NULL)
    WHERE duplicate > 0
)

-- A file whose rows were duplicates may hold an event that is about to be removed for another file.
UPDATE files SET reopened = true
WHERE file <> $file AND refused IS NULL AND file IN (
    SELECT file
    FROM latest_readings
    SEMI JOIN (SELECT time FROM events SEMI JOIN doomed USING (serial)) AS going
        ON going.time BETWEEN first_time AND last_time
    WHERE duplicate > 0
)

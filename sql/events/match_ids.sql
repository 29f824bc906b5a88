-- Not limited to the file's time range: an event that is sent again may carry a later time.
SELECT record
FROM incoming
WHERE event_id IN (
    SELECT event_id FROM events
    WHERE time IS NOT NULL AND reading IN (
        SELECT reading FROM readings JOIN files USING (file) WHERE source = $source
    )
)

-- The stored event that each incoming row repeats. Untimed rows match only within their lineage.
WITH candidates AS (
    SELECT * FROM events
    WHERE time BETWEEN $first AND $last AND (event_id IS NOT NULL OR reading NOT IN (
        SELECT reading FROM readings WHERE list_contains($adjoining::INTEGER[], lineage)
    ))
    UNION ALL
    SELECT * FROM events
    WHERE time IS NULL AND reading IN (SELECT reading FROM readings WHERE lineage = $lineage)
)
SELECT incoming.record, stored.serial, stored.reading
FROM incoming JOIN candidates AS stored
    ON incoming."user" = stored."user"
    AND incoming.item = stored.item
    AND incoming.value = stored.value
    AND incoming.occurrence = stored.occurrence
    AND incoming.time IS NOT DISTINCT FROM stored.time
    AND incoming.session IS NOT DISTINCT FROM stored.session
    AND incoming.type IS NOT DISTINCT FROM stored.type
    AND incoming.event_id IS NOT DISTINCT FROM stored.event_id

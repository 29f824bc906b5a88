-- The untimed events for the pairs that a file names again, from each pair's first changed row on.
-- The later rows go too, so that a pair's last row in the file is also its newest event.
WITH named AS (
    SELECT stored.*, stored.serial NOT IN (SELECT serial FROM matched) AS changed
    FROM events AS stored
    SEMI JOIN incoming
        ON incoming."user" = stored."user"
        AND incoming.item = stored.item
        AND if(incoming."user" < 0, incoming.session, '') = if(stored."user" < 0, stored.session, '')
    WHERE stored.time IS NULL AND reading IN (SELECT reading FROM readings WHERE lineage = $lineage)
)
SELECT serial
FROM named
QUALIFY occurrence >= min(occurrence) FILTER (changed)
    OVER (PARTITION BY "user", item, if("user" < 0, session, ''))

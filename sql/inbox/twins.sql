-- The rows that tell of an event which came the other way: by post if these are a file's, and in a
-- file if they were posted. Either way may leave out details, and a stored event stands for one row.
WITH others AS (
    SELECT * FROM events ANTI JOIN matched USING (serial)
    WHERE (posted_at IS NULL) = $posted AND time IS NOT NULL
)
SELECT record FROM incoming SEMI JOIN others USING ("user", item, event_id)
UNION
SELECT record
FROM incoming JOIN others USING ("user", item, time, value)
WHERE coalesce(incoming.session = others.session, true)
    AND coalesce(incoming.type = others.type, true)
    AND (incoming.event_id IS NULL OR others.event_id IS NULL)
QUALIFY row_number() OVER (PARTITION BY record ORDER BY serial)
    = row_number() OVER (PARTITION BY serial ORDER BY record)

-- The untimed events of those lineages whose first event has this user and item.
WITH untimed AS (
    SELECT lineage, serial, "user", item, session, type, event_id, value
    FROM events JOIN readings USING (reading)
    WHERE time IS NULL AND lineage IN (SELECT unnest($lineages::INTEGER[]))
)
SELECT * FROM untimed
WHERE lineage IN (
    SELECT lineage FROM untimed
    GROUP BY lineage
    HAVING arg_min("user", serial) = $user AND arg_min(item, serial) = $item
)
ORDER BY serial

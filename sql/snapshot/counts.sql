-- The events after a serial, by reading and type.
SELECT
    reading,
    type,
    count(*) AS rows,
    count(session) AS filled,
    max(serial) AS last_serial,
    epoch_us(max(time)) / 1e6 AS newest_time
FROM events
WHERE serial > $after AND NOT list_contains($missing::INTEGER[], item)
GROUP BY ALL

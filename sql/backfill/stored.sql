-- The timed events that a backfill must weigh: those in the window, those that share an event id
-- with a row in it, and each reading's first and last, by which a file is recognised.
SELECT
    serial, reading, file, lineage, users.id AS "user", items.id AS item, session, type, event_id,
    time::TIMESTAMP AS time, first_time::TIMESTAMP AS given_first, last_time::TIMESTAMP AS given_last
FROM events
JOIN readings USING (reading)
LEFT JOIN (FROM ids WHERE side = 'user') AS users ON users.position = events."user"
JOIN (FROM ids WHERE side = 'item') AS items ON items.position = events.item
WHERE time IS NOT NULL AND (
    time::DATE BETWEEN $start AND $end
    OR time IN (first_time, last_time)
    OR event_id IN (SELECT event_id FROM offered)
)

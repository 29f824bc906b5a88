SELECT record FROM incoming
WHERE event_id IN (SELECT event_id FROM events WHERE posted_at IS NOT NULL)

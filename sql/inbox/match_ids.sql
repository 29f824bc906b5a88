-- The posts that repeat the event id, user and item of an earlier one.
SELECT record FROM incoming
SEMI JOIN (FROM events WHERE posted_at IS NOT NULL) USING (event_id, "user", item)

-- The untimed posts of pairs for which a file has had a new row since.
SELECT serial FROM events SEMI JOIN incoming USING ("user", item)
WHERE time IS NULL AND "user" >= 0 AND posted_at <= $changed_at

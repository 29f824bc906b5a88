-- The sessions in which these users, and no others, were named. Their anonymous events are theirs.
SELECT session FROM events
WHERE session IS NOT NULL AND "user" >= 0
GROUP BY session
HAVING bool_and(list_contains($users::INTEGER[], "user"))

SELECT serial FROM events
WHERE list_contains($users::INTEGER[], "user")
    OR ("user" < 0 AND session IN (SELECT session FROM sessions))

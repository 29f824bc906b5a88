UPDATE files SET reopened = true
WHERE role = 'events' AND refused IS NULL
    AND file IN (SELECT file FROM quarantine WHERE reason = 'missing_id')

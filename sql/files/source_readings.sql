-- The readings of whole files that had events, oldest first. A file may come from a renamed source.
SELECT readings.* EXCLUDE (read_at), path
FROM readings JOIN files USING (file)
WHERE role = 'events' AND (source = $source OR file = $file)
    AND day IS NULL AND stored + duplicate > 0
ORDER BY reading

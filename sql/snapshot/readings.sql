-- A row for each reading, by number. Posts have no source, and are in order if any source is.
SELECT
    files.source,
    coalesce(list_contains($ordered::TEXT[], files.source), len($ordered::TEXT[]) > 0) AS ordered
FROM readings LEFT JOIN files USING (file)
ORDER BY reading

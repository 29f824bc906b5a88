-- For each reading, the last file of its lineage that held as much: where a rotated log has gone.
SELECT earlier.reading, arg_max(later.file, later.reading) AS heir
FROM (SELECT * FROM readings WHERE reading IN (SELECT reading FROM wanted)) AS earlier
JOIN (
    SELECT * FROM readings WHERE day IS NULL
    QUALIFY reading = max(reading) OVER (PARTITION BY file, lineage)
) AS later USING (lineage)
WHERE later.content_size >= earlier.content_size AND later.last_time >= earlier.last_time
GROUP BY earlier.reading

-- A source's readings under other settings, and whether a file may repeat what each one gave.
SELECT
    reading,
    readings.settings,
    reading IN (SELECT reading FROM latest_readings WHERE file = $file)
    OR reading IN (SELECT coalesce(max(reading), -1) FROM readings WHERE lineage = $lineage)
    OR reading IN (SELECT reading FROM events WHERE time BETWEEN $first AND $last) AS overlapping
FROM readings JOIN files USING (file)
WHERE role = 'events' AND (source = $source OR file = $file) AND readings.settings <> $settings

SELECT path AS file, record, reason, raw AS "row"
FROM quarantine JOIN files USING (file)
ORDER BY path, source, record

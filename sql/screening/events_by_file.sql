SELECT file, count(*) AS events
FROM events JOIN readings USING (reading)
WHERE list_contains($files::INTEGER[], file)
GROUP BY file

-- An untimed row that is moving to another file is stored twice until both files are read.
SELECT count(*) FROM (
    SELECT DISTINCT "user", item, session, type, event_id, time, occurrence
    FROM events JOIN readings USING (reading)
    WHERE list_contains($files::INTEGER[], file)
)

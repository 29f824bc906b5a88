SELECT quarantine.rowid AS place, "user", reason AS fault, raw
FROM quarantine JOIN files USING (file)
WHERE role = 'events'

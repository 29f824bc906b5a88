INSERT INTO revisions
SELECT max(revision) + 1, uuid(), max(next_serial) + $serials_used FROM revisions

DELETE FROM events WHERE serial IN (SELECT serial FROM doomed)

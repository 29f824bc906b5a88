SELECT * FROM files ORDER BY file

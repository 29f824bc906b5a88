SELECT file, refused FROM files WHERE refused IS NOT NULL

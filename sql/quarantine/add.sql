INSERT INTO quarantine BY NAME SELECT $file AS file, * FROM faulty

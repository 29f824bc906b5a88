INSERT INTO blank_items BY NAME SELECT $file AS file, * FROM counts

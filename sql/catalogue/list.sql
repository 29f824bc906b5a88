INSERT INTO listings BY NAME SELECT $file AS file, * FROM incoming

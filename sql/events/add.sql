INSERT INTO events BY NAME SELECT $reading AS reading, * FROM incoming

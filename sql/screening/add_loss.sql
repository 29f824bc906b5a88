INSERT INTO losses VALUES ($file, $source_state)

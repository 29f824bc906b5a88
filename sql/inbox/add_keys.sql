INSERT INTO request_keys SELECT key FROM incoming EXCEPT SELECT key FROM request_keys RETURNING key

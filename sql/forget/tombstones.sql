SELECT * FROM tombstones

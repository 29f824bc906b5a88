INSERT INTO tombstones BY NAME FROM added EXCEPT FROM tombstones

INSERT INTO tombstones BY NAME FROM buried EXCEPT FROM tombstones

INSERT INTO ids SELECT $side, position, id FROM arrivals

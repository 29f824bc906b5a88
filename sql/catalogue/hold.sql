-- An item whose only row is quarantined stays as it was.
INSERT INTO listings BY NAME
SELECT $file AS file, * FROM current_items
WHERE item IN (SELECT item FROM held) AND item NOT IN (SELECT item FROM listings WHERE file = $file)

SELECT file, id AS item, listed, expires
FROM listings JOIN ids ON side = 'item' AND position = item
WHERE list_contains($files::INTEGER[], file)

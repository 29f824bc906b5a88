SELECT id FROM ids WHERE side = $side ORDER BY position

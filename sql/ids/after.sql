SELECT id FROM ids WHERE side = $side AND position >= $first ORDER BY position

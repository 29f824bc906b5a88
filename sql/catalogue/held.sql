-- An item whose only row is quarantined stays as it was. What was posted is not the file's to keep.
FROM current_items SEMI JOIN held USING (item) ANTI JOIN posted_items USING (item)
UNION ALL
SELECT * EXCLUDE (file)
FROM listings SEMI JOIN held USING (item) SEMI JOIN posted_items USING (item)
WHERE file = $file

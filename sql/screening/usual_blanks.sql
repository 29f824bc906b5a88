-- Of one source or, if none is named, of all.
SELECT type, sum(rows)::BIGINT AS usual_rows, sum(blank)::BIGINT AS usual_blank
FROM blank_items JOIN files USING (file)
WHERE source = coalesce($source::TEXT, source)
GROUP BY type

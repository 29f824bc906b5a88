-- A post gives way to a later change of its item's row, and is weighed anew after an earlier one.
-- A DELETE gives way only to a row that had left the files and is back.
-- A row that is gone counts only once every file is read, as it may have moved to another.
MERGE INTO posted_items
USING (
    SELECT item, present.filed
    FROM posted_items AS posted LEFT JOIN filed_digests AS present USING (item)
    WHERE present.filed IS DISTINCT FROM posted.filed AND ($withdraw OR present.filed IS NOT NULL)
) AS changed USING (item)
WHEN MATCHED AND posted_at <= $changed_at AND (left_files OR NOT deleted) THEN DELETE
WHEN MATCHED THEN UPDATE SET filed = changed.filed, left_files = changed.filed IS NULL

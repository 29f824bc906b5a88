-- A post gives way to a later change of its item's row, and is weighed anew after an earlier one.
-- A row that is gone counts only once every file is read, as it may have moved to another.
MERGE INTO posted_items
USING (
    SELECT item, present.filed
    FROM posted_items AS posted LEFT JOIN filed_digests AS present USING (item)
    WHERE present.filed IS DISTINCT FROM posted.filed AND ($withdraw OR present.filed IS NOT NULL)
) AS changed USING (item)
WHEN MATCHED AND posted_at <= $changed_at THEN DELETE
WHEN MATCHED THEN UPDATE SET filed = changed.filed

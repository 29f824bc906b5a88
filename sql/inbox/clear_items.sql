DELETE FROM posted_items WHERE item IN (SELECT item FROM incoming)

DELETE FROM blank_items WHERE file = $file

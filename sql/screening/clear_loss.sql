DELETE FROM losses WHERE file = $file

SELECT count(*) FROM listings WHERE file = $file AND listed AND coalesce(expires > $now, true)

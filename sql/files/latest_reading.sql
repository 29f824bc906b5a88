SELECT * EXCLUDE (read_at) FROM latest_readings WHERE file = $file

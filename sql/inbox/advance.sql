UPDATE inbox SET segment = $segment

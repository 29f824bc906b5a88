SELECT count(*) > 0 FROM revisions WHERE stamp = $stamp

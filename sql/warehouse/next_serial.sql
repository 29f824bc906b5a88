SELECT max(next_serial) FROM revisions

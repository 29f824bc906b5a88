DELETE FROM quarantine WHERE rowid IN (SELECT place FROM theirs)

UPDATE quarantine SET "user" = NULL, raw = NULL WHERE rowid IN (SELECT place FROM mentions)

SELECT arg_min(stamp, revision) AS warehouse, max(revision) AS revision, arg_max(stamp, revision) AS stamp
FROM revisions

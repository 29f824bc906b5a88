SELECT revision, (SELECT arg_min(stamp, revision) FROM revisions) AS warehouse FROM forgetting

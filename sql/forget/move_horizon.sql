UPDATE forgetting SET revision = (SELECT max(revision) FROM revisions)

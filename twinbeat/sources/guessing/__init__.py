"""Working out the settings of files that nobody has described yet, for `init`."""

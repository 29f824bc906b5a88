UPDATE format SET version = $version

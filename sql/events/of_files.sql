SELECT serial FROM events
WHERE reading IN (SELECT reading FROM readings WHERE list_contains($files::INTEGER[], file))

-- The version of the rules by which a file was read.
ALTER TABLE files ADD COLUMN reader INTEGER DEFAULT 0;
ALTER TABLE readings ADD COLUMN reader INTEGER DEFAULT 0;

-- Readings share a lineage if they are of one log or table, whatever its file was called. It is the
-- number of the first of them, and -1 for posts.
ALTER TABLE readings ADD COLUMN lineage INTEGER;

-- Of the bytes that were read, once decompressed. `head_digest` is of the first few.
ALTER TABLE readings ADD COLUMN content_size BIGINT;
ALTER TABLE readings ADD COLUMN content_digest TEXT;
ALTER TABLE readings ADD COLUMN head_digest TEXT DEFAULT '';

UPDATE readings
SET lineage = if(readings.file < 0, -1, firsts.reading), content_size = size, content_digest = digest
FROM (SELECT file, min(reading) AS reading FROM readings GROUP BY file) AS firsts
WHERE readings.file = firsts.file;

CREATE OR REPLACE VIEW latest_readings AS
SELECT * FROM readings WHERE day IS NULL QUALIFY reading = max(reading) OVER (PARTITION BY file);

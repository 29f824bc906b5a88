INSERT INTO readings BY NAME
SELECT
    $reading AS reading, $file AS file, $settings AS settings, $size AS size, $digest AS digest,
    $stored AS stored, $duplicate AS duplicate, $filtered AS filtered, $quarantined AS quarantined,
    $first_time AS first_time, $last_time AS last_time,
    $last_record AS last_record, $last_event AS last_event, $day AS day,
    $reader AS reader, $lineage AS lineage,
    $content_size AS content_size, $content_digest AS content_digest, $head_digest AS head_digest

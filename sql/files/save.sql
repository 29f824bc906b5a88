MERGE INTO files
USING (
    SELECT
        $file AS file, $role AS role, $source AS source, $path AS path, $stat AS stat,
        $digest AS digest, $settings AS settings, $suite AS suite, $refused AS refused,
        $reopened AS reopened, $dropped AS dropped, $reader AS reader
) AS tried USING (file)
WHEN MATCHED THEN UPDATE BY NAME
WHEN NOT MATCHED THEN INSERT BY NAME

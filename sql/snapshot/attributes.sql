-- Row for row with versions.sql. A value from when its column had another type is cast, or null.
SELECT json_transform(attributes, $structure) AS attributes
FROM item_versions
WHERE version > $after
ORDER BY version

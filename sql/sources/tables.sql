-- The tables and views of a user's database: the name to show, and the quoted name to read.
SELECT
    CASE WHEN table_schema = 'main' THEN table_name ELSE table_schema || '.' || table_name END,
    '"' || replace(table_schema, '"', '""') || '"."' || replace(table_name, '"', '""') || '"'
FROM information_schema.tables
ORDER BY ALL

SELECT
    "user",
    item,
    epoch_us(time) / 1e6 AS time,
    value,
    session,
    type IS NULL OR $consumed::TEXT[] IS NULL OR list_contains($consumed::TEXT[], type) AS consumed,
    serial
FROM events

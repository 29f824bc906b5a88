SELECT floor(epoch_us(time) / 6e7) * 60 AS minute, count(*) AS events
FROM events
GROUP BY minute
ORDER BY minute DESC NULLS LAST

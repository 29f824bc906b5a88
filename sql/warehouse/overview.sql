SELECT
    count(*) AS events,
    (SELECT count(id) FROM ids WHERE side = 'user') AS users,
    (SELECT count(id) FROM ids WHERE side = 'item') AS items,
    (SELECT count(*) FROM quarantine) AS quarantined,
    max(time) AS newest_event
FROM events

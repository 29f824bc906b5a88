-- No table has a key or an index: they make a load several times slower, and a join does their job.

CREATE TABLE format (version INTEGER NOT NULL);
INSERT INTO format VALUES (0);

-- One row for each change of the stored data. Stamps are random, so a recreated or restored
-- warehouse never repeats one. The stamp of revision 0 is the identity of the warehouse.
CREATE TABLE revisions (revision BIGINT NOT NULL, stamp TEXT NOT NULL, next_serial BIGINT NOT NULL);
INSERT INTO revisions VALUES (0, uuid(), 0);

-- The id map. `side` is 'user' or 'item'. A null id keeps its position taken.
CREATE TABLE ids (side TEXT NOT NULL, position INTEGER NOT NULL, id TEXT);

-- Each source file as it was last tried. `role` is 'events' or 'items'.
CREATE TABLE files (
    file INTEGER NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    stat TEXT NOT NULL,
    digest TEXT NOT NULL,
    settings TEXT NOT NULL,
    suite TEXT NOT NULL,
    refused TEXT,
    reopened BOOLEAN NOT NULL, -- Events that it may also hold were removed, so it is read again.
    dropped BOOLEAN NOT NULL -- It vanished, and its rows went with it.
);

-- Each time that a file was accepted.
CREATE TABLE readings (
    reading INTEGER NOT NULL,
    file INTEGER NOT NULL,
    read_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    settings TEXT NOT NULL,
    size BIGINT NOT NULL,
    digest TEXT NOT NULL,
    stored BIGINT NOT NULL,
    duplicate BIGINT NOT NULL,
    filtered BIGINT NOT NULL,
    quarantined BIGINT NOT NULL,
    first_time TIMESTAMPTZ,
    last_time TIMESTAMPTZ,
    last_record BIGINT,
    last_event BIGINT, -- The serial that the last record gave, which may have been half written.
    day DATE -- Set if a backfill took only this day from the file.
);

CREATE VIEW latest_readings AS
SELECT * FROM readings WHERE day IS NULL QUALIFY reading = max(reading) OVER (PARTITION BY file);

CREATE TABLE events (
    serial BIGINT NOT NULL,
    reading INTEGER NOT NULL,
    "user" INTEGER NOT NULL, -- -1 in an anonymous visit.
    item INTEGER NOT NULL,
    session TEXT,
    type TEXT,
    event_id TEXT,
    time TIMESTAMPTZ,
    value DOUBLE NOT NULL,
    occurrence INTEGER NOT NULL -- From 0, among a file's equal rows or, if untimed, a pair's rows.
);

CREATE TABLE removals (
    removed_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    reading INTEGER, -- The reading that caused the removal, if one did.
    reason TEXT NOT NULL,
    events BIGINT NOT NULL
);

CREATE TABLE quarantine (
    file INTEGER NOT NULL,
    record BIGINT NOT NULL,
    reason TEXT NOT NULL,
    "user" TEXT,
    raw TEXT
);

-- What each catalogue file says now.
CREATE TABLE listings (
    file INTEGER NOT NULL,
    item INTEGER NOT NULL,
    listed BOOLEAN NOT NULL,
    title TEXT,
    created DOUBLE,
    expires DOUBLE,
    attributes TEXT NOT NULL
);

CREATE TABLE item_versions (
    version BIGINT NOT NULL,
    item INTEGER NOT NULL,
    valid_from DOUBLE NOT NULL,
    listed BOOLEAN NOT NULL,
    title TEXT,
    created DOUBLE,
    expires DOUBLE,
    attributes TEXT NOT NULL
);

CREATE VIEW current_items AS
SELECT item, listed, title, created, expires, attributes
FROM item_versions
WHERE version IN (SELECT max(version) FROM item_versions GROUP BY item);

-- Forgotten users, as salted hashes. Besides the `exact` id, each way that a file may escape it.
-- With the `length`, the id can be found in a line that could not be split into cells.
CREATE TABLE tombstones (digest TEXT NOT NULL, length INTEGER NOT NULL, exact BOOLEAN NOT NULL);

-- Whatever was made from a revision before `revision` may hold a forgotten user.
CREATE TABLE forgetting (salt TEXT NOT NULL, revision BIGINT NOT NULL);
INSERT INTO forgetting VALUES (uuid(), 0);

-- The primary data. Every segment can be rebuilt from it.

-- The entry 'schema_checksum' is the CRC-32 of this schema, and 'checksum' that of all other entries.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- A row number is its load's number times 2**32, plus its position in that load.
-- Load numbers only increase, so row numbers are in load order and are never reused.
CREATE TABLE compounds (
    row INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    digest INTEGER NOT NULL,  -- of the structure and field values, to find exact duplicates
    smiles TEXT,              -- as loaded; NULL for a count profile
    fields TEXT,              -- a JSON object of strings; NULL for none
    original BLOB,            -- the molfile, InChI or profile as loaded, compressed with zlib
    decimal_separators TEXT,  -- a JSON object, for fields with values such as 1,200; or NULL
    checksum INTEGER NOT NULL -- CRC-32 of row, id, smiles, fields and decimal_separators
);
CREATE INDEX compounds_by_id ON compounds (id, digest);

CREATE TABLE field_names (
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    compound_count INTEGER NOT NULL,
    checksum INTEGER NOT NULL  -- CRC-32 of name
);

-- Exactly one row.
CREATE TABLE state (
    version INTEGER NOT NULL,         -- incremented by every change that a search can see
    fields_version INTEGER NOT NULL,  -- incremented when a row's fields change in place
    compounds INTEGER NOT NULL,
    last_load INTEGER NOT NULL,
    pending_load INTEGER,             -- a load whose rows readers must ignore
    fields INTEGER NOT NULL,          -- the number of rows in `field_names`
    checksum INTEGER NOT NULL         -- CRC-32 of the other columns
);

CREATE VIEW published AS
    SELECT * FROM compounds WHERE row >> 32 IS NOT (SELECT pending_load FROM state);

-- Every published row lies in exactly one of these ranges.
CREATE TABLE segments (
    first_row INTEGER PRIMARY KEY,
    last_row INTEGER NOT NULL,
    file TEXT,  -- NULL for the latest few edits, which each reader indexes in memory
    compounds INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    deleted INTEGER NOT NULL  -- how many of `deletions` lie in the range
);

-- Rows that were deleted from `compounds` but may still be in a segment.
CREATE TABLE deletions (number INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER NOT NULL);
CREATE INDEX deletions_by_row ON deletions (row);

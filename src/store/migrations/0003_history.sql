-- One row for each ended handoff, activity or gap. `id` is a hash of the record's key, so a record
-- that comes twice is stored once. `terms` lists its rows in history_terms, eight bytes for each.
CREATE TABLE history (
    id BIGINT NOT NULL PRIMARY KEY,
    at BIGINT NOT NULL,
    provisional BIGINT NOT NULL,
    terms BYTEA NOT NULL,
    record TEXT NOT NULL
);

-- One row for each thing that a record can be found by, such as a label or a name. The sketches
-- are Bloom filters of all its terms. They are in the key so that a search reads nothing else.
CREATE TABLE history_terms (
    term BIGINT NOT NULL,
    at BIGINT NOT NULL,
    id BIGINT NOT NULL,
    sketch_a BIGINT NOT NULL,
    sketch_b BIGINT NOT NULL,
    PRIMARY KEY (term, at, id, sketch_a, sketch_b)
);

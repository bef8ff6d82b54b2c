-- Times are milliseconds since 1970, on the database's clock.

CREATE TABLE logins (
    -- "<namespace>/<service account>", or empty for the shared space.
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The id of the handoff in which a person signed in, and the write-backs since.
    sign_in TEXT NOT NULL,
    renewal BIGINT NOT NULL,
    -- A JSON list.
    sites TEXT NOT NULL,
    signed_in_at BIGINT NOT NULL,
    saved_at BIGINT NOT NULL,
    used_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    key_id TEXT NOT NULL,
    PRIMARY KEY (owner, name)
);

-- Apart from its login, since SQLite writes a whole row again when any of it changes.
CREATE TABLE login_states (
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (owner, name),
    FOREIGN KEY (owner, name) REFERENCES logins (owner, name) ON DELETE CASCADE
);

-- Which handoff is asking a person for a login.
CREATE TABLE login_claims (
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    holder TEXT,
    expires_at BIGINT NOT NULL,
    closed_by TEXT,
    closed_as TEXT,
    PRIMARY KEY (owner, name)
);

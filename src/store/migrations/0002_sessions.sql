-- Who is signed in.
CREATE TABLE sessions (
    -- A hash of the cookie.
    id TEXT NOT NULL PRIMARY KEY,
    -- JSON: the name, the verified address and the groups.
    person TEXT NOT NULL,
    -- Milliseconds since 1970.
    expires_at BIGINT NOT NULL
);

CREATE INDEX sessions_by_expiry ON sessions (expires_at);

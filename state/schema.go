package state

import (
	"context"
	"database/sql"
	"fmt"
)

// migrations takes the schema from each version to the next. A released entry
// is never edited: add another.
var migrations = []string{`
	CREATE TABLE site (revision INTEGER NOT NULL, ledger TEXT NOT NULL) STRICT;
	INSERT INTO site VALUES (0, json_object('site', lower(hex(randomblob(8)))));
	CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
	CREATE TABLE notes (key TEXT PRIMARY KEY, text TEXT NOT NULL) STRICT, WITHOUT ROWID;
	CREATE TABLE journal (
		id      INTEGER PRIMARY KEY,
		time    INTEGER NOT NULL, -- nanoseconds since 1970
		user    TEXT NOT NULL,
		command TEXT NOT NULL,
		node    TEXT NOT NULL,
		action  TEXT NOT NULL,
		event   TEXT NOT NULL,
		detail  TEXT NOT NULL,
		power   INTEGER NOT NULL -- 0 unknown, 1 off, 2 on
	) STRICT;
	CREATE INDEX journal_by_time ON journal (time);
	CREATE INDEX journal_power_by_node ON journal (node, time) WHERE power <> 0;
`}

func (s *Store) migrate(ctx context.Context) error {
	var version int
	readVersion := func(tx *sql.Tx) error {
		if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
			return err
		}
		if version < 0 || version > len(migrations) {
			return fmt.Errorf("it has format %d, and this napctl reads up to %d: use a newer napctl", version, len(migrations))
		}
		return nil
	}
	if err := s.transact(ctx, true, readVersion); err != nil || version == len(migrations) {
		return err
	}
	return s.transact(ctx, false, func(tx *sql.Tx) error {
		// Another process may have got here first.
		if err := readVersion(tx); err != nil {
			return err
		}
		for _, migration := range migrations[version:] {
			if _, err := tx.Exec(migration); err != nil {
				return err
			}
		}
		_, err := tx.Exec(fmt.Sprintf(`PRAGMA user_version = %d`, len(migrations)))
		return err
	})
}

package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
)

// applicationID is "napc", in the place that SQLite's header has for a file's type.
const applicationID = 0x6e617063

// migrations takes the schema from each format to the next. A released entry
// is never edited: add another.
//
// The JSON of Ledger, Record and Entry is part of the format, so a new field
// takes a new entry, if only an empty one. An older napctl then refuses the
// file, where it would have ignored the field (a new kind of hold, say) and
// dropped it at its next write. Two guards enforce this: a test fails on a field
// that the stored samples lack, and decodeRow refuses an unknown one.
var migrations = [...]string{`
	CREATE TABLE site (checksum INTEGER NOT NULL, ledger TEXT NOT NULL) STRICT;
	INSERT INTO site VALUES (0, '');
	CREATE TABLE nodes (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
	-- The wrapping sum of the nodes' checksums, which shows that none is missing.
	CREATE TABLE nodes_total (checksum INTEGER NOT NULL) STRICT;
	INSERT INTO nodes_total VALUES (0);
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
`, `
	-- With journal_power_by_node, this index finds all of a node's entries.
	CREATE INDEX journal_rest_by_node ON journal (node, time) WHERE power = 0;
	-- The number of imports that have replaced the journal, after which its ids mean other entries.
	CREATE TABLE journal_edition (number INTEGER NOT NULL) STRICT;
	INSERT INTO journal_edition VALUES (0);
	-- The number of times that the ledger has been changed. See sqlite_rollback.go.
	CREATE TABLE ledger_writes (number INTEGER NOT NULL) STRICT;
	INSERT INTO ledger_writes VALUES (0);
	-- A note may be a whole configuration. Without a rowid, every search that passed such a row would read all of it.
	ALTER TABLE notes RENAME TO old_notes;
	CREATE TABLE notes (key TEXT PRIMARY KEY, text TEXT NOT NULL) STRICT;
	INSERT INTO notes SELECT key, text FROM old_notes WHERE text <> '';
	DROP TABLE old_notes;
`, `
	ALTER TABLE journal ADD COLUMN ordered INTEGER NOT NULL DEFAULT 0;
	-- It has a row for each day, and one for each minute of the last two hours, and so needs no index.
	CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, tier TEXT NOT NULL, time INTEGER NOT NULL, data BLOB NOT NULL) STRICT;
`, `
	-- The ledger has caps, and there is a tier of chunks for their peaks.
`}

// currentFormat numbers the database, the state in etcd and the export.
const currentFormat = len(migrations)

func createDatabase(ctx context.Context, path string) error {
	db, err := openDatabase(path, busyTimeout)
	if err != nil {
		return err
	}
	err = transact(ctx, db, nil, func(tx *sql.Tx) error {
		if _, err := tx.Exec(fmt.Sprintf(`PRAGMA application_id = %d`, applicationID)); err != nil {
			return err
		}
		if err := migrateFrom(tx, 0); err != nil {
			return err
		}
		return writeLedger(tx, newLedger())
	})
	return errors.Join(err, db.Close())
}

func (d *sqliteBackend) migrate(ctx context.Context) error {
	var format int
	findFormat := func(tx *sql.Tx) (err error) {
		format, err = readFormat(tx)
		return err
	}
	if err := transact(ctx, d.db, &sql.TxOptions{ReadOnly: true}, findFormat); err != nil || format == currentFormat {
		return err
	}
	// Read again, since another process may have got here first.
	return d.writeAnyFormat(ctx, findFormat, func(tx *sql.Tx) error { return migrateFrom(tx, format) })
}

func migrateFrom(tx *sql.Tx, format int) error {
	_, err := tx.Exec(strings.Join(migrations[format:], "") + fmt.Sprintf(`PRAGMA user_version = %d`, currentFormat))
	return err
}

func readFormat(tx *sql.Tx) (int, error) {
	var application, format int
	if err := tx.QueryRow(`PRAGMA application_id`).Scan(&application); err != nil {
		return 0, err
	}
	if err := tx.QueryRow(`PRAGMA user_version`).Scan(&format); err != nil {
		return 0, err
	}
	switch {
	case application != applicationID || format < 1:
		return 0, etcdlog.CorruptionError("the file is empty, or is not napctl's")
	case format > currentFormat:
		return 0, newerFormat(format)
	default:
		return format, nil
	}
}

// requireCurrentFormat begins every transaction, as a newer napctl may migrate
// the file while this one has it open.
func requireCurrentFormat(tx *sql.Tx) error {
	format, err := readFormat(tx)
	if err == nil && format != currentFormat {
		return errors.New("it was replaced with an older one while in use: run the command again")
	}
	return err
}

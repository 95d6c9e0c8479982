package state

import (
	"context"
	"database/sql"

	"github.com/napctl/napctl/internal/util/sharedfile"
)

type work func(*sql.Tx) error

func (d *database) read(ctx context.Context, do work) error {
	return transact(ctx, d.db, &sql.TxOptions{ReadOnly: true}, requireCurrentFormat, do)
}

func (d *database) write(ctx context.Context, do work) error {
	return d.writeAnyFormat(ctx, requireCurrentFormat, do)
}

// writeAnyFormat uses a rollback journal, as WAL does not work on NFS. SQLite
// would create that file in its user's own group, and after a crash nobody else
// could recover from it. So it is made here, under the write lock, and kept.
func (d *database) writeAnyFormat(ctx context.Context, steps ...work) error {
	// Not on connecting, where it would alter a file that may prove to be another program's.
	if _, err := d.db.ExecContext(ctx, `PRAGMA journal_mode = TRUNCATE`); err != nil {
		return err
	}
	shareRollback := func(*sql.Tx) error { return sharedfile.Ensure(d.path(rollbackName), nil) }
	return transact(ctx, d.db, nil, append([]work{shareRollback}, steps...)...)
}

func transact(ctx context.Context, db *sql.DB, options *sql.TxOptions, steps ...work) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // The first error is the one that explains.
	for _, step := range steps {
		if err := step(tx); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// eachRow runs a query and calls scan for each row.
func eachRow(tx *sql.Tx, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

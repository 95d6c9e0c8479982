package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"modernc.org/sqlite" // The driver, in pure Go so that the binary is static.
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
	"github.com/napctl/napctl/internal/util/sharedfile"
)

// busyTimeout allows for many writers on a slow disk. Each holds the file for milliseconds.
const busyTimeout = time.Minute

const (
	databaseName = "state.db"
	rollbackName = databaseName + "-journal"
	lockName     = "lock"
	// The holder's name has its own file, because on NFS closing any descriptor of a file drops its lock.
	holderName = lockName + "-holder"
)

// sqliteBackend is the backend for one machine: a SQLite file, and a lock beside it.
type sqliteBackend struct {
	dir     string
	db      *sql.DB
	timeout time.Duration
	cached  ledgerCache
	records recordCache
}

func (d *sqliteBackend) path(name string) string { return filepath.Join(d.dir, name) }

// Open opens the store in dir, and creates both if need be. Files that it
// creates get the directory's group, and its read and write permissions.
func Open(ctx context.Context, dir string) (*Store, error) {
	return OpenWithPatience(ctx, dir, busyTimeout)
}

// OpenWithPatience is Open for a store whose calls wait no longer than timeout for another process.
func OpenWithPatience(ctx context.Context, dir string, timeout time.Duration) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	d := &sqliteBackend{dir: dir, timeout: timeout}
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return nil, d.explain(err)
	}
	if err := d.ensureDatabase(ctx); err != nil {
		return nil, d.explain(err)
	}
	if d.db, err = openDatabase(d.path(databaseName), timeout); err != nil {
		return nil, d.explain(err)
	}
	if err := d.migrate(ctx); err != nil {
		return nil, errors.Join(d.explain(err), d.db.Close())
	}
	return newStore(dir, d), nil
}

// Exists reports whether dir holds a store, even a damaged one, and creates nothing.
func Exists(dir string) (bool, error) {
	d := &sqliteBackend{dir: dir}
	_, err := os.Stat(d.path(databaseName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, d.explain(err)
}

func (d *sqliteBackend) close() error { return d.db.Close() }

// ensureDatabase creates a missing database atomically, so that an empty file always means corruption.
func (d *sqliteBackend) ensureDatabase(ctx context.Context) error {
	// Look for a rollback journal first. If the database is then missing, the journal is not from a newly created one.
	rollback, err := os.Stat(d.path(rollbackName))
	unfinished := err == nil && rollback.Size() > 0
	return sharedfile.Ensure(d.path(databaseName), func(path string) error {
		if unfinished {
			// SQLite would roll the old pages back into the new file.
			return etcdlog.CorruptionError("it is gone, but " + rollbackName + " is still there")
		}
		return createDatabase(ctx, path)
	})
}

func openDatabase(path string, timeout time.Duration) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf(
		"mode=rw&_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)", timeout.Milliseconds())}
	db, err := sql.Open("sqlite", source.String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func (d *sqliteBackend) home(context.Context) (Home, error) {
	info, err := os.Stat(d.path(databaseName))
	if err != nil {
		return Home{}, err
	}
	dir, err := filepath.EvalSymlinks(d.dir)
	return Home{Place: dir, File: info.Sys().(*syscall.Stat_t).Ino}, err
}

type txFunc func(*sql.Tx) error

func (d *sqliteBackend) read(ctx context.Context, do txFunc) error {
	return transact(ctx, d.db, &sql.TxOptions{ReadOnly: true}, requireCurrentFormat, do)
}

func (d *sqliteBackend) write(ctx context.Context, do txFunc) error {
	return d.writeAnyFormat(ctx, requireCurrentFormat, do)
}

// writeAnyFormat uses a rollback journal, since WAL does not work on NFS. SQLite would create that file in its user's
// own group, and after a crash no other user could recover from it. So the file is created here, under the write lock.
func (d *sqliteBackend) writeAnyFormat(ctx context.Context, steps ...txFunc) error {
	// The mode is not set on connecting, which would alter a file that may turn out to be another program's.
	if _, err := d.db.ExecContext(ctx, `PRAGMA journal_mode = TRUNCATE`); err != nil {
		return err
	}
	shareRollback := func(*sql.Tx) error { return sharedfile.Ensure(d.path(rollbackName), nil) }
	return transact(ctx, d.db, nil, append([]txFunc{shareRollback}, steps...)...)
}

func transact(ctx context.Context, db *sql.DB, options *sql.TxOptions, steps ...txFunc) error {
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

func (d *sqliteBackend) explain(err error) error {
	if err == nil {
		return nil
	}
	var extended int
	if failed, ok := errors.AsType[*sqlite.Error](err); ok {
		extended = failed.Code()
	}
	switch code := extended & 0xff; {
	// The statements and the column types are fixed, so SQLite rejects a statement only if the file has been altered.
	case errors.As(err, new(etcdlog.CorruptionError)), errors.Is(err, sql.ErrNoRows), strings.HasPrefix(err.Error(), "sql: Scan error"),
		code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_ERROR:
		err = fmt.Errorf("it is damaged: %w. Move %s* away, then restore an export with `napctl state import`, "+
			"or else place the holds and leases again and adopt the nodes again", err, databaseName)
	case code == sqlite3.SQLITE_FULL, extended == sqlite3.SQLITE_IOERR_WRITE,
		errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		err = fmt.Errorf("the disk is full, over a quota or failing: %w. The state is as it was; make room and try again", err)
	case extended == sqlite3.SQLITE_READONLY_DBMOVED:
		err = fmt.Errorf("it was moved or removed while in use: %w. Run the command again", err)
	case code == sqlite3.SQLITE_BUSY:
		err = fmt.Errorf("another process has kept it for %v: %w. Look for a suspended napctl or an open sqlite3", d.timeout, err)
	case errors.Is(err, fs.ErrPermission), extended == sqlite3.SQLITE_IOERR_DELETE,
		code == sqlite3.SQLITE_READONLY, code == sqlite3.SQLITE_CANTOPEN, code == sqlite3.SQLITE_PERM:
		err = fmt.Errorf("user %d has no permission to use it: %w. Run napctl as its owner, or join a group that "+
			"may write the directory, %s* and lock; the directory must not be sticky or mounted read-only", os.Getuid(), err, databaseName)
	}
	return fmt.Errorf("state %s: %w", d.path(databaseName), err)
}

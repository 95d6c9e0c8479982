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
	"time"

	_ "modernc.org/sqlite" // The driver, in pure Go so that the binary is static.

	"github.com/napctl/napctl/internal/util/sharedfile"
)

// Writers hold the file for milliseconds; this is for a crowd of them on a slow disk.
const busyTimeout = time.Minute

const (
	databaseName = "state.db"
	rollbackName = databaseName + "-journal"
	lockName     = "lock"
	// A file of its own, because closing any descriptor of a file drops its lock on NFS.
	holderName = lockName + "-holder"
)

// database is the backend for one machine: a SQLite file, and a lock beside it.
type database struct {
	dir      string
	db       *sql.DB
	patience time.Duration
	cached   ledgerCache
	records  recordCache
}

func (d *database) path(name string) string { return filepath.Join(d.dir, name) }

// Open opens the store in dir, and creates both if need be. Files that it
// creates get the directory's group, and its read and write permissions.
func Open(ctx context.Context, dir string) (*Store, error) {
	return OpenWithPatience(ctx, dir, busyTimeout)
}

// OpenWithPatience is Open for a store whose calls wait no longer than patience for another process.
func OpenWithPatience(ctx context.Context, dir string, patience time.Duration) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	d := &database{dir: dir, patience: patience}
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return nil, d.failure(err)
	}
	if err := d.ensureDatabase(ctx); err != nil {
		return nil, d.failure(err)
	}
	if d.db, err = openDatabaseWithPatience(d.path(databaseName), patience); err != nil {
		return nil, d.failure(err)
	}
	if err := d.migrate(ctx); err != nil {
		return nil, errors.Join(d.failure(err), d.db.Close())
	}
	return newStore(dir, d), nil
}

// Exists reports whether dir holds a store, sound or not, and creates nothing.
func Exists(dir string) (bool, error) {
	d := &database{dir: dir}
	_, err := os.Stat(d.path(databaseName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, d.failure(err)
}

func (d *database) close() error { return d.db.Close() }

// ensureDatabase makes a new database appear whole, so that an empty file is always damage.
func (d *database) ensureDatabase(ctx context.Context) error {
	// Seen before the database is missed, it cannot be that of one just created.
	rollback, err := os.Stat(d.path(rollbackName))
	unfinished := err == nil && rollback.Size() > 0
	return sharedfile.Ensure(d.path(databaseName), func(path string) error {
		if unfinished {
			// SQLite would roll the old pages back into the new file.
			return damage("it is gone, but " + rollbackName + " is still there")
		}
		return createDatabase(ctx, path)
	})
}

func openDatabase(path string) (*sql.DB, error) { return openDatabaseWithPatience(path, busyTimeout) }

func openDatabaseWithPatience(path string, patience time.Duration) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf(
		"mode=rw&_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)", patience.Milliseconds())}
	db, err := sql.Open("sqlite", source.String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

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
	"sync"
	"time"

	"github.com/napctl/napctl/internal/batch"
	_ "modernc.org/sqlite" // The driver, in pure Go so that the binary is static.
)

const (
	// Writers hold the file for milliseconds; this is for a crowd of them on a slow disk.
	busyTimeout = time.Minute
	// gatherTime keeps the first write of a burst from taking a turn at the disk alone.
	gatherTime = 2 * time.Millisecond
)

// Store is the state of one site. It is safe for concurrent use, by goroutines
// and by processes.
type Store struct {
	dir string
	db  *sql.DB
	// Calls that arrive together share a transaction, and so one wait for the disk.
	commits     batch.Batcher[[]Change, struct{}]
	noteWrites  batch.Batcher[note, struct{}]
	noteReads   batch.Batcher[string, string]
	ledgerReads batch.Batcher[struct{}, *Ledger]
	cached      ledgerCache
	records     recordCache
	key         func() ([]byte, error)
}

// Open opens the store in dir, and creates both if need be. Files that it
// creates get the directory's group, and its read and write permissions.
func Open(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return nil, s.failure(err)
	}
	if err := s.ensureDatabase(ctx); err != nil {
		return nil, s.failure(err)
	}
	if s.db, err = openDatabase(s.path(databaseName)); err != nil {
		return nil, s.failure(err)
	}
	s.commits.Run, s.noteWrites.Run, s.noteReads.Run = s.commitTogether, s.writeNotes, s.readNotes
	s.ledgerReads.Run = s.readLedgerOnce
	s.commits.Window, s.noteWrites.Window = gatherTime, gatherTime
	s.key = sync.OnceValues(s.loadKey)
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(s.failure(err), s.db.Close())
	}
	return s, nil
}

// Exists reports whether dir holds a store, sound or not, and creates nothing.
func Exists(dir string) (bool, error) {
	s := &Store{dir: dir}
	_, err := os.Stat(s.path(databaseName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, s.failure(err)
}

// Close releases the store.
func (s *Store) Close() error { return s.db.Close() }

// ensureDatabase makes a new database appear whole, so that an empty file is always damage.
func (s *Store) ensureDatabase(ctx context.Context) error {
	// Seen before the database is missed, it cannot be that of one just created.
	rollback, err := os.Stat(s.path(rollbackName))
	unfinished := err == nil && rollback.Size() > 0
	return s.ensureFile(databaseName, func(path string) error {
		if unfinished {
			// SQLite would roll the old pages back into the new file.
			return damage("it is gone, but " + rollbackName + " is still there")
		}
		return createDatabase(ctx, path)
	})
}

func openDatabase(path string) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf(
		"mode=rw&_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)", busyTimeout.Milliseconds())}
	db, err := sql.Open("sqlite", source.String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

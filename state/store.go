package state

import (
	"context"
	"database/sql"
	"encoding/json"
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
	databaseName = "state.db"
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
	key         func() ([]byte, error)
}

// Open opens the store in dir, and creates both if need be.
func Open(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return nil, s.failure(err)
	}
	// The rollback journal, not WAL: it keeps the state in one file, and works on NFS.
	source := url.URL{Scheme: "file", Path: filepath.Join(dir, databaseName), RawQuery: fmt.Sprintf(
		"_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)", busyTimeout.Milliseconds())}
	if s.db, err = sql.Open("sqlite", source.String()); err != nil {
		return nil, s.failure(err)
	}
	s.db.SetMaxOpenConns(1)
	s.commits.Run, s.noteWrites.Run, s.noteReads.Run = s.commitTogether, s.writeNotes, s.readNotes
	s.ledgerReads.Run = s.readLedgerOnce
	s.commits.Window, s.noteWrites.Window = gatherTime, gatherTime
	s.key = sync.OnceValues(s.loadKey)
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(s.failure(err), s.db.Close())
	}
	return s, nil
}

// Exists reports whether dir holds a store, and creates nothing.
func Exists(dir string) (bool, error) {
	_, err := os.Stat(filepath.Join(dir, databaseName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, (&Store{dir: dir}).failure(err)
}

// Close releases the store.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state %s: %w", filepath.Join(s.dir, databaseName), err)
}

func (s *Store) transact(ctx context.Context, readOnly bool, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // The first error is the one that explains.
		return err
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

// Snapshot reads the whole state but the journal.
func (s *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	snapshot := Snapshot{Nodes: map[string]Record{}}
	err := s.transact(ctx, true, func(tx *sql.Tx) (err error) {
		if snapshot.Ledger, err = readLedger(tx); err != nil {
			return err
		}
		return readRecords(tx, snapshot.Nodes, `SELECT name, record FROM nodes`)
	})
	return snapshot, s.failure(err)
}

func readRecords(tx *sql.Tx, into map[string]Record, query string, args ...any) error {
	return eachRow(tx, func(rows *sql.Rows) error {
		var (
			name   string
			text   sql.RawBytes
			record Record
		)
		if err := rows.Scan(&name, &text); err != nil {
			return err
		}
		if err := json.Unmarshal(text, &record); err != nil {
			return fmt.Errorf("the record of %s is damaged: %w", name, err)
		}
		into[name] = record
		return nil
	}, query, args...)
}

// Record reads what is remembered of one node.
func (s *Store) Record(ctx context.Context, node string) (Record, error) {
	found := map[string]Record{}
	err := s.transact(ctx, true, func(tx *sql.Tx) error {
		return readRecords(tx, found, `SELECT name, record FROM nodes WHERE name = ?`, node)
	})
	return found[node], s.failure(err)
}

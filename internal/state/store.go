package state

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/state/internal/etcdlog"
	"github.com/napctl/napctl/internal/util/batch"
)

// gatherTime keeps the first write of a burst from taking a turn at the disk alone.
const gatherTime = 2 * time.Millisecond

// Store is the state of one site. It is safe for concurrent use, by goroutines
// and by processes.
type Store struct {
	dir     string
	backend backend
	// Calls that arrive together share a transaction, and so one wait for the disk.
	commits     batch.Batcher[[]Change, struct{}]
	noteWrites  batch.Batcher[note, struct{}]
	noteReads   batch.Batcher[string, string]
	ledgerReads batch.Batcher[struct{}, *Ledger]
	key         func() ([]byte, error)
}

// backend is where a state is kept. The methods of Store give the contracts.
type backend interface {
	// ledger is called by one goroutine at a time.
	ledger(context.Context) (*Ledger, error)
	amend(context.Context, func(*Ledger) ([]Change, error)) error
	commit(context.Context, []Change) error
	snapshot(context.Context) (Snapshot, error)
	record(ctx context.Context, node string) (Record, error)
	notes(ctx context.Context, keys []string) ([]string, error)
	setNotes(context.Context, map[string]string) error
	editNote(ctx context.Context, key string, edit func(string) (string, error)) error
	journal(context.Context, JournalQuery) iter.Seq2[Entry, error]
	prune(ctx context.Context, before time.Time) error
	// export returns a Journal that reads the store later, as it was at the instant of the rest.
	export(context.Context, ExportOptions) (Export, error)
	restore(ctx context.Context, e *Export, replace bool) error
	home(context.Context) (Home, error)
	// lock applies failure itself.
	lock(ctx context.Context, holder string, patience time.Duration) (unlock func() error, err error)
	// failure names the store in an error, and adds what to do about it.
	failure(error) error
	close() error
}

func newStore(dir string, b backend) *Store { return assemble(dir, withLocalPause{b, dir}) }

func assemble(dir string, b backend) *Store {
	s := &Store{dir: dir, backend: b}
	s.commits.Run, s.noteWrites.Run, s.noteReads.Run = s.commitTogether, s.writeNotes, s.readNotes
	s.ledgerReads.Run = s.readLedgerOnce
	s.commits.Window, s.noteWrites.Window = gatherTime, gatherTime
	s.key = sync.OnceValues(s.loadKey)
	return s
}

// inBatch counts the wait for the batch before as a wait for etcd.
func inBatch[In, Out any](ctx context.Context, b *batch.Batcher[In, Out], item In) (Out, error) {
	return b.Do(etcdlog.WithStart(ctx), item)
}

func (s *Store) failure(err error) error { return s.backend.failure(err) }

// Close releases the store.
func (s *Store) Close() error { return s.backend.close() }
